//! The recorder, the drift check and the control API are written as a plugin could be, with no hidden item.

use std::{collections::BTreeSet, fs, path::Path};

/// Hidden items share these names with public ones or with variables, so a search by name cannot judge them.
const AMBIGUOUS: [&str; 10] = [
    "choices", "new", "at", "masked", "retain", "limits", "headers", "template", "Recorder", "from",
];

/// The code of each Rust file under `folder`, without comments.
fn sources(folder: &Path) -> Vec<String> {
    let mut all = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            all.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(path).unwrap();
            let code = text.lines().filter(|line| !line.trim().starts_with("//"));
            all.push(code.collect::<Vec<_>>().join("\n"));
        }
    }
    all
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|it: char| !it.is_alphanumeric() && it != '_')
        .filter(|word| !word.is_empty())
}

/// The names that the item at the start of `code` makes public.
fn names_of_item(code: &str) -> Vec<&str> {
    let Some(line) = code
        .lines()
        .map(str::trim)
        .find(|line| line.starts_with("pub "))
    else {
        return Vec::new();
    };
    match line.strip_prefix("pub use ") {
        Some(path) => words(path.rsplit("::").next().unwrap()).collect(),
        None => words(line)
            .filter(|word| *word != "async")
            .skip(2)
            .take(1)
            .collect(),
    }
}

#[test]
fn the_recorder_the_drift_check_and_the_control_api_use_no_hidden_item() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut hidden = BTreeSet::new();
    for library in ["mcp-core", "mcp-client", "mcp-listener"] {
        for code in sources(&root.join("..").join(library).join("src")) {
            let items = code.split("#[doc(hidden)]").skip(1);
            hidden.extend(items.flat_map(names_of_item).map(str::to_owned));
        }
    }
    assert!(hidden.contains("schema_graph") && hidden.contains("detached"));
    hidden.retain(|name| !AMBIGUOUS.contains(&name.as_str()));

    let code = ["src/recording", "src/drift", "src/control"]
        .map(|folder| sources(&root.join(folder)).join("\n"));
    let used = code.iter().flat_map(|code| words(code));
    let used: BTreeSet<_> = used.filter(|word| hidden.contains(*word)).collect();
    assert_eq!(used, BTreeSet::new());
}
