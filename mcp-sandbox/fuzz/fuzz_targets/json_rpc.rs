//! Our scanner sees in a message what `serde_json` sees, and masking keeps JSON valid.
#![no_main]

use mcp_testkit_core::{Limits, Masker, RawJson, RpcError, wire::Frame};
use serde_json::Value;

fn rebuilt(json: &RawJson) -> Value {
    if json.is_object() {
        json.members()
            .map(|(key, value)| (key.into_owned(), rebuilt(&value)))
            .collect()
    } else if json.is_array() {
        json.items().map(|item| rebuilt(&item)).collect()
    } else {
        json.string()
            .map_or_else(|| json.decode().unwrap(), Into::into)
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let masker = Masker::new().with_value("abcd");
    assert!(!masker.excerpt(input, 50).contains(char::is_control));
    let messages = match Frame::parse(input.to_vec().into(), &Limits::default()) {
        Ok(Frame::Single(message)) => vec![message],
        Ok(Frame::Batch(members)) => members.into_iter().flatten().collect(),
        Err(_) => return,
    };
    for message in messages {
        masker
            .mask_json(message.json())
            .as_str()
            .parse::<RawJson>()
            .unwrap();
        message
            .error()
            .and_then(RpcError::from_json)
            .inspect(|error| _ = error.to_json().as_str().parse::<RawJson>().unwrap());
        let Ok(expected) = message.json().decode::<Value>() else {
            continue;
        };
        assert_eq!(rebuilt(message.json()), expected);
        assert_eq!(rebuilt(&message.json().clone().on_one_line()), expected);
        assert_eq!(message.id().map(rebuilt).as_ref(), expected.get("id"));
        assert_eq!(
            message.params().map(rebuilt).as_ref(),
            expected.get("params")
        );
    }
});
