//! Arguments are refused with a printable message, or give a valid object with a member for each.
#![no_main]

use mcp_testkit_client::{Arguments, RawJson, model::Tool};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let written: Vec<_> = input.split('\0').collect();
    let arguments = match Arguments::parse(&written) {
        Ok(arguments) => arguments,
        Err(error) => return assert!(!error.to_string().contains(char::is_control)),
    };
    let properties = json!({
        "a": { "type": "string" },
        "b": { "type": ["string", "null"] },
        "c": { "type": "number" },
    });
    let tool = Tool::new("t").with_input_schema(json!({ "properties": properties }));
    for object in [
        arguments.to_json(),
        arguments.for_tool(&tool),
        arguments.for_prompt(),
    ] {
        let object: RawJson = object.as_str().parse().unwrap();
        // A word that is an object gives any number of members.
        if !input.contains('{') {
            let words = written.iter().filter(|word| !word.trim().is_empty());
            assert_eq!(object.members().count(), words.count());
        }
    }
    assert!(
        arguments
            .for_prompt()
            .members()
            .all(|(_, value)| value.as_str().starts_with('"'))
    );
});
