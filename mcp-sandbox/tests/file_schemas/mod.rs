//! The JSON Schemas in `docs/schemas` agree with the readers of their formats.
#![cfg(all(feature = "scenario", feature = "yaml"))]

use std::{collections::BTreeSet, path::Path};

use mcp_testkit_client::{FileError, actions, scenario::Scenario};
use mcp_testkit_core::json::{Node, Schema};
use mcp_testkit_listener::MocksFile;
use serde_json::{Value, json};

const UNKNOWN_KEY: &str = "zzzzzzzz";

fn read(path: &str) -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    Node::read(path).unwrap().decode().unwrap()
}

/// Each value in `value` with its JSON Pointer.
fn places<'a>(value: &'a Value, pointer: String, found: &mut Vec<(String, &'a Value)>) {
    for (key, member) in value.as_object().into_iter().flatten() {
        places(
            member,
            format!("{pointer}/{}", key.replace('/', "~1")),
            found,
        );
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        places(item, format!("{pointer}/{index}"), found);
    }
    found.push((pointer, value));
}

fn all_places(value: &Value) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    places(value, String::new(), &mut found);
    found
}

/// The names in `message` after `opening`.
fn names_after(opening: &str, message: &str) -> Option<BTreeSet<String>> {
    let (_, list) = message.split_once(opening)?;
    let list = list.split(", or ").next()?;
    Some(list.split(", ").map(str::to_owned).collect())
}

/// Changes `sample` in every place. What the reader takes, the schema must take. Where the reader
/// refuses an unknown key the schema must too, and both must know the same keys there.
fn assert_agree(name: &str, sample: &Value, reader: impl Fn(&str) -> Result<(), FileError>) {
    let document = read(&format!("../docs/schemas/{name}.schema.json"));
    let schema = Schema::new(&document).unwrap();
    let is_valid = |file: &Value| schema.violations(file).unwrap().is_empty();
    reader(&sample.to_string()).unwrap();
    assert!(is_valid(sample), "{:?}", schema.violations(sample));

    let mut readers_keys = BTreeSet::new();
    for (pointer, value) in all_places(sample) {
        for other in [
            json!(null),
            json!(true),
            json!(3),
            json!("1s"),
            json!([]),
            json!([value]),
            json!({}),
        ] {
            let mut changed = sample.clone();
            *changed.pointer_mut(&pointer).unwrap() = other.clone();
            assert!(
                reader(&changed.to_string()).is_err() || is_valid(&changed),
                "{pointer}: {other}"
            );
        }
        if value.is_object() {
            let mut changed = sample.clone();
            changed.pointer_mut(&pointer).unwrap()[UNKNOWN_KEY] = json!("a");
            let error = reader(&changed.to_string()).err().map(|it| it.to_string());
            match error
                .as_deref()
                .map(|it| names_after("the keys here are ", it))
            {
                None => assert!(is_valid(&changed), "{pointer}"),
                // The parameters of an action are its host's, and no schema can know them.
                Some(Some(keys)) if value.get("action").is_none() => {
                    assert!(!is_valid(&changed), "{pointer}");
                    readers_keys.insert(keys);
                }
                Some(_) => {}
            }
        }
    }
    let closed = all_places(&document)
        .into_iter()
        .filter(|(_, it)| it["additionalProperties"] == false);
    let keys = |(_, it): (_, &Value)| {
        BTreeSet::from_iter(it["properties"].as_object().unwrap().keys().cloned())
    };
    assert_eq!(BTreeSet::from_iter(closed.map(keys)), readers_keys);
}

#[test]
fn scenarios() {
    let sample = read("tests/file_schemas/scenario.yaml");
    assert_agree("scenario", &sample, |text| {
        Scenario::parse("s.json", text).map(drop)
    });
}

#[test]
fn paths() {
    let step = json!({ "action": "MCP_CONNECT", "label": "a", "url": "a" });
    let sample = json!({ "setup": [step], "steps": [step] });
    assert_agree("path", &sample, |text| {
        actions::Path::parse("p.json", text).map(drop)
    });
}

#[test]
fn mocks_files() {
    let reader = |text: &str| MocksFile::parse("m.json", text).map(drop);
    assert_agree("mocks", &read("tests/file_schemas/mocks.yaml"), reader);

    let document = read("../docs/schemas/mocks.schema.json");
    let file = json!({ "version": 1, "mocks": { "tool": "a", "reply": { "fault": UNKNOWN_KEY } } });
    let faults = names_after(
        "use one of ",
        &reader(&file.to_string()).unwrap_err().to_string(),
    );
    assert_eq!(
        faults,
        serde_json::from_value(document["definitions"]["fault"]["anyOf"][0]["enum"].clone())
            .unwrap()
    );
    let schema = Schema::new(&document).unwrap();
    for stored in [
        "../mcp-listener/tests/embedding/mocks-v1.jsonc",
        "tests/recording/recording-v1.json",
    ] {
        assert!(
            schema.violations(&read(stored)).unwrap().is_empty(),
            "{stored}"
        );
    }
}
