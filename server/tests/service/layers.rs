//! Holds the server's modules to the order that `docs/architecture.md` gives them.

use std::{fs, path::Path};

use regex::Regex;

const ORDER: [&str; 16] = [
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
    let (imports, first_segment) =
        (Regex::new(r"\bcrate::([^;]+)").unwrap(), Regex::new(r"(?:^|[{,]\s*)(\w+)").unwrap());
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
