//! Holds the server's modules to the rules that `docs/architecture.md` gives them.

use std::{collections::BTreeMap, fs, path::Path};

use regex::Regex;

const ORDER: [&str; 17] = [
    "clock",
    "config",
    "http",
    "buildbot",
    "store",
    "snapshot",
    "sync",
    "backtest",
    "views",
    "alerts",
    "service",
    "rebuilds",
    "web",
    "running",
    "explain",
    "simulator",
    "cli",
];

fn text_of(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| text_of(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path.with_extension("rs")).unwrap(),
    }
}

#[test]
fn each_module_uses_only_those_before_it() {
    let imports = Regex::new(r"\bcrate::([^;]+)").unwrap();
    let first_segment = Regex::new(r"(?:^|[{,]\s*)(\w+)").unwrap();
    let mut backwards = Vec::new();
    for (place, module) in ORDER.iter().enumerate() {
        for import in imports.captures_iter(&text_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module))) {
            let used = first_segment.captures_iter(&import[1]).map(|found| found[1].to_owned());
            backwards.extend(
                used.filter(|used| ORDER[place + 1..].contains(&used.as_str()))
                    .map(|used| format!("{module} uses {used}")),
            );
        }
    }
    assert_eq!(backwards, [""; 0]);
}

#[test]
fn no_files_of_a_folder_import_each_other() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert_no_cycle(&source.join("web"), r"(?m)^use super::([^;]+)");
    assert_no_cycle(&source.join("views"), r"views::(\{[^;]+|\w+)");
    for folder in
        fs::read_dir(source.join("views")).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir())
    {
        assert_no_cycle(&folder, r"(?m)^use super::([^;]+)");
    }
}

/// `imports` captures the names that one of the folder's entries uses.
fn assert_no_cycle(folder: &Path, imports: &str) {
    let imports = Regex::new(imports).unwrap();
    let word = Regex::new(r"\w+").unwrap();
    let mut used_by_file = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let text = text_of(&path);
        let lists: String = imports.captures_iter(&text).map(|import| format!("{} ", &import[1])).collect();
        let used: Vec<_> = word.find_iter(&lists).map(|found| found.as_str().to_owned()).collect();
        used_by_file.insert(path.file_stem().unwrap().to_str().unwrap().to_owned(), used);
    }
    // Files that use no other are taken away, until only circles are left.
    loop {
        let is_leaf = |used: &Vec<String>| used.iter().all(|name| !used_by_file.contains_key(name));
        let Some(leaf) = used_by_file.iter().find(|(_, used)| is_leaf(used)).map(|(file, _)| file.clone()) else {
            break;
        };
        used_by_file.remove(&leaf);
    }
    assert_eq!(used_by_file, BTreeMap::new());
}

#[test]
fn a_types_methods_are_in_one_file() {
    // These are handles to the database, whose queries stand with their tables.
    let exceptions = ["Store", "Writer"];
    let definition = Regex::new(r"(?m)^(?:pub )?(?:struct|enum) (\w+)").unwrap();
    let methods = Regex::new(r"(?m)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{").unwrap();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut paths = Vec::from(["app/src", "server/src", "triage/src"].map(|folder| root.join(folder)));
    let mut strays = Vec::new();
    while let Some(path) = paths.pop() {
        if let Ok(entries) = fs::read_dir(&path) {
            paths.extend(entries.map(|entry| entry.unwrap().path()));
            continue;
        }
        let text = text_of(&path);
        for found in methods.captures_iter(&text) {
            let is_defined_here = definition.captures_iter(&text).any(|defined| defined[1] == found[1]);
            let is_made_by_a_macro = text.contains("macro_rules!");
            if !is_defined_here && !is_made_by_a_macro && !exceptions.contains(&&found[1]) {
                strays.push(format!("{} in {}", &found[1], path.display()));
            }
        }
    }
    assert_eq!(strays, [""; 0]);
}

#[test]
fn the_dockerfile_copies_every_crate() {
    let workspace: toml::Table = include_str!("../../../Cargo.toml").parse().unwrap();
    for member in workspace["workspace"]["members"].as_array().unwrap() {
        let folder = member.as_str().unwrap();
        assert!(include_str!("../../../deploy/Dockerfile").contains(&format!("COPY {folder} {folder}")), "{folder}");
    }
}
