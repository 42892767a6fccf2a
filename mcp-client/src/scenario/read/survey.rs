//! A first pass over a scenario, for the placeholders and the secrets in it.

use std::collections::BTreeSet;

use mcp_testkit_core::{
    Masker,
    json::{Node, template},
};

/// The names of all placeholders in the keys and values of `node`.
pub(super) fn placeholder_names(node: &Node) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    add_names(node, &mut names);
    names
}

fn add_names(node: &Node, names: &mut BTreeSet<String>) {
    names.extend(names_in(node.as_str().unwrap_or_default()));
    for item in node.items().unwrap_or_default() {
        add_names(item, names);
    }
    for (key, member) in node.members().into_iter().flatten() {
        names.extend(names_in(key));
        add_names(member, names);
    }
}

fn names_in(text: &str) -> impl Iterator<Item = String> {
    template::names_in_text(text).map(str::to_owned)
}

/// `masker`, and what `node` has under the keys of secrets. A placeholder there makes its variable
/// a secret, whatever that is called. `secret_key` is the key of a secret that `node` lies under.
pub(super) fn add_secrets(mut masker: Masker, node: &Node, secret_key: Option<&str>) -> Masker {
    if let (Some(key), Ok(text)) = (secret_key, node.text()) {
        let names = Vec::from_iter(template::names_in_text(text));
        if names.is_empty() && !["true", "false"].contains(&text) {
            masker = masker.with_named(key, text);
        }
        for name in names
            .into_iter()
            .filter(|it| !["user", "iteration"].contains(it))
        {
            let member = name.rsplit('.').next().unwrap_or(name);
            masker = masker.with_key(name).with_key(member);
        }
    }
    for item in node.items().unwrap_or_default() {
        masker = add_secrets(masker, item, secret_key);
    }
    for (key, member) in node.members().into_iter().flatten() {
        let own_key = masker.is_secret_key(key).then_some(key);
        masker = match key {
            "capture" => add_captured_secrets(masker, member),
            // There may be many rows, so their secrets are added one row at a time.
            "rows" if node.get("steps").is_some() => masker,
            // This is the matcher, whose value is a word such as `string`.
            "type" => masker,
            _ => add_secrets(masker, member, own_key.or(secret_key)),
        };
    }
    masker
}

/// A capture whose path ends at a secret is one.
fn add_captured_secrets(mut masker: Masker, captures: &Node) -> Masker {
    for (name, path) in captures.members().into_iter().flatten() {
        if path.as_str().is_some_and(|path| masker.is_secret_key(path)) {
            masker = masker.with_key(name);
        }
    }
    masker
}
