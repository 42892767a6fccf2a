//! Checks that modules import only downwards. The tests of every crate include this file.

use std::{fs, path::Path};

/// Asserts that the children of the module `parent` are exactly `layers`, and that each names only
/// itself and those before it. `parent` is a path such as `"transport"`, or `""` for the crate.
///
/// An item must be named through the module that holds it. A re-export of `parent` fails, because
/// it would hide which layer is meant.
#[track_caller]
pub(crate) fn assert_layers(parent: &str, layers: &[&str]) {
    let parent: Vec<_> = parent.split_terminator("::").collect();
    let mut folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    folder.extend(&parent);

    let mut faults = Vec::new();
    let mut found = 0;
    for entry in fs::read_dir(folder).unwrap() {
        let child = entry.unwrap().path();
        let name = child.file_stem().unwrap().to_str().unwrap();
        if ["lib", "mod", "bin"].contains(&name) {
            continue;
        }
        let Some(position) = layers.iter().position(|layer| *layer == name) else {
            panic!("{} has no place in the order", child.display());
        };
        found += 1;
        for_each_file(&child, &parent.join("::"), &mut |file, module| {
            for path in paths_named(&fs::read_to_string(file).unwrap(), module) {
                let steps: Vec<_> = path.split("::").collect();
                if let Some([layer, ..]) = steps.strip_prefix(parent.as_slice())
                    && !layers[..=position].contains(layer)
                {
                    faults.push(format!("{} names crate::{path}", file.display()));
                }
            }
        });
    }
    assert_eq!(found, layers.len(), "a layer does not exist");
    assert!(faults.is_empty(), "not from below:\n{}", faults.join("\n"));
}

/// Visits each source file at or under `path`, with the path of its module.
fn for_each_file(path: &Path, parent: &str, visit: &mut impl FnMut(&Path, &str)) {
    let module = match path.file_stem().unwrap().to_str().unwrap() {
        "mod" => parent.to_owned(),
        name if parent.is_empty() => name.to_owned(),
        name => format!("{parent}::{name}"),
    };
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            for_each_file(&entry.unwrap().path(), &module, visit);
        }
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        visit(path, &module);
    }
}

/// The paths that the code of `module` begins with `crate` or `super`, spelt from the crate's root.
/// Comments and a closing `mod tests` do not count.
fn paths_named(source: &str, module: &str) -> Vec<String> {
    let lines = source.lines().map(str::trim);
    let code: Vec<_> = lines
        .take_while(|line| *line != "mod tests {")
        .filter(|line| !line.starts_with("//"))
        .collect();
    let code = code.join(" ");

    let mut written = Vec::new();
    for (start, _) in code
        .match_indices("crate::")
        .chain(code.match_indices("super::"))
    {
        // An exported macro has no path but the crate's root.
        let is_macro = code[start..]
            .trim_start_matches(is_in_path)
            .starts_with('!');
        if !code[..start].ends_with(is_in_path) && !is_macro {
            expand("", &code[start..], &mut written);
        }
    }
    written.iter().map(|path| resolve(path, module)).collect()
}

/// Reads the path at the start of `code` into `paths`, one for each leaf of a `{..}` group, and
/// gives the code after it.
fn expand<'a>(prefix: &str, code: &'a str, paths: &mut Vec<String>) -> &'a str {
    let (head, rest) = code.split_at(code.find(|c| !is_in_path(c)).unwrap_or(code.len()));
    let path = format!("{prefix}{head}");
    let Some(mut rest) = rest.strip_prefix('{').filter(|_| head.ends_with("::")) else {
        paths.push(path);
        return rest;
    };
    loop {
        rest = rest.trim_start_matches([' ', ',']);
        if let Some(after) = rest.strip_prefix('}') {
            return after;
        }
        rest = expand(&path, rest, paths);
        // This passes over a new name after `as`.
        rest = &rest[rest.find([',', '}']).unwrap()..];
    }
}

fn resolve(path: &str, module: &str) -> String {
    let mut steps: Vec<_> = module.split("::").collect();
    for step in path.split("::") {
        match step {
            "crate" => steps.clear(),
            "super" => _ = steps.pop(),
            "self" => {}
            name => steps.push(name),
        }
    }
    steps.join("::")
}

fn is_in_path(c: char) -> bool {
    c.is_alphanumeric() || ['_', ':', '*'].contains(&c)
}

#[test]
fn every_way_to_name_a_module_is_seen() {
    let source =
        "use crate::{\n a::{self, B as C},\n d,\n};\n// crate::x\nfn f() { super::super::e::g() }";
    assert_eq!(paths_named(source, "m::n"), ["a", "a::B", "d", "e::g"]);
}
