//! What sort of file a commit changes.

use super::Location;
use crate::facts::Commit;

#[derive(Clone, Copy, PartialEq)]
pub enum FileSort {
    Source,
    Header,
    Build,
    Test,
    Docs,
}

pub fn changes_only_documents(commit: &Commit) -> bool {
    let is_a_document = |path: &String| sort_of(path, &Location::changed(path).name) == FileSort::Docs;
    !commit.files.is_empty() && commit.files.iter().all(is_a_document)
}

pub fn sort_of(path: &str, name: &str) -> FileSort {
    let in_folder = |folders: &[&str]| path.split('/').any(|part| folders.contains(&part));
    match name.rsplit_once('.').map_or("", |(_, extension)| extension) {
        _ if name == "CMakeLists.txt" || name.starts_with("lit.") || name.starts_with("Makefile") => FileSort::Build,
        "cmake" | "mk" | "in" | "cfg" => FileSort::Build,
        _ if in_folder(&["test", "tests", "unittests"]) => FileSort::Test,
        "md" | "rst" | "html" => FileSort::Docs,
        _ if in_folder(&["docs", "doc", "www"]) => FileSort::Docs,
        "h" | "hpp" | "hh" | "inc" | "def" | "td" => FileSort::Header,
        "" if in_folder(&["include"]) => FileSort::Header,
        _ => FileSort::Source,
    }
}
