//! Filling in a template gives valid JSON of the same structure, whatever the values hold.
#![no_main]

use mcp_testkit_core::{RawJson, json::template};
use serde_json::json;

/// The keys and the nesting of `json`, without its strings.
fn outline(json: &RawJson) -> String {
    let members = json
        .members()
        .map(|(key, value)| format!("{key:?}:{}", outline(&value)));
    let parts: Vec<_> = members
        .chain(json.items().map(|item| outline(&item)))
        .collect();
    match json.as_str().as_bytes()[0] {
        b'"' => "text".to_owned(),
        opening @ (b'{' | b'[') => format!("{}{})", char::from(opening), parts.join(",")),
        _ => json.to_string(),
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (text, value) = input.split_once('\0').unwrap_or((input, "\"}]{{a}}"));
    let as_string = RawJson::from(json!(value));
    assert_eq!(template::fill_text(text, |_| None), text);
    let mut asked = Vec::new();
    template::fill_text(text, |name| {
        asked.push(name.to_owned());
        Some(as_string.clone())
    });
    assert!(template::names_in_text(text).eq(&asked));

    let json = text
        .parse()
        .unwrap_or_else(|_| RawJson::from(json!([text])));
    let filled = template::fill_json(&json, |_| Ok::<_, ()>(as_string.clone())).unwrap();
    assert_eq!(outline(&filled.as_str().parse().unwrap()), outline(&json));

    let scope = value.parse().unwrap_or(as_string);
    if let Ok(filled) = template::fill_json(&json, |name| template::look_up(&scope, name).ok_or(()))
    {
        filled.as_str().parse::<RawJson>().unwrap();
    }
});
