use mcp_testkit_core::{Masker, RawJson, text};
use proptest::prelude::*;
use serde_json::{Value, json};

fn masked(value: Value) -> Value {
    Masker::new().mask_json(&value.into()).decode().unwrap()
}

#[test]
fn secret_keys_are_masked_at_any_depth() {
    assert_eq!(
        masked(
            json!({ "a": [{ "API_KEY": 12, "credentials": { "pin": [1, "x"] } }], "progressToken": 1, "maxTokens": 5 })
        ),
        json!({ "a": [{ "API_KEY": "***", "credentials": { "pin": ["***", "***"] } }], "progressToken": 1, "maxTokens": 5 }),
    );
    assert_eq!(
        masked(json!({ "text": r#"{"token":"abc","n":1}"# })),
        json!({ "text": r#"{"token":"***","n":1}"# })
    );
}

#[test]
fn a_schema_keeps_its_shape_but_not_a_secret_default() {
    let schema = |default| json!({ "inputSchema": { "properties": { "password": { "type": "string", "minLength": 8, "default": default } } } });
    assert_eq!(masked(schema("hunter2")), schema("***"));
}

#[test]
fn secrets_are_found_in_free_text() {
    let masker = Masker::new().with_value("opensesame");
    for (text, shown) in [
        ("Authorization: Bearer abc", "Authorization: Bearer ***"),
        ("sent Bearer x7Kq9aa2 twice", "sent Bearer *** twice"),
        ("GET /x?api_key=abc&page=2", "GET /x?api_key=***&page=2"),
        ("postgres://ada:pw@db/x", "postgres://***@db/x"),
        (r#"{"password": "two words", "#, r#"{"password": "***", "#),
        ("key ghp_0123456789abcdefghij!", "key ***!"),
        ("say opensesame", "say ***"),
        (
            "Basic arithmetic needs no token at https://a.example/b@c",
            "Basic arithmetic needs no token at https://a.example/b@c",
        ),
    ] {
        assert_eq!(masker.mask(text), shown);
    }
}

#[test]
fn counts_prose_and_code_are_left_alone() {
    let counts = json!({ "pass": 12, "fail": 0, "input_token": 300, "nextPageToken": "abc" });
    assert_eq!(masked(counts.clone()), counts);
    for text in [
        "pass: 12, fail: 0",
        "def login(password: str, token: Optional[str]): ...",
        "const token = await getToken();",
        "Bearer tokens are checked on each request",
        "Enter your password: it must be long",
    ] {
        assert_eq!(Masker::new().mask(text), text);
    }
}

#[test]
fn pairs_and_every_cookie_are_masked() {
    for value in [
        json!({ "env": [{ "name": "API_KEY", "value": "s3cr3t-one" }] }),
        json!({ "headers": [["Authorization", "s3cr3t-one"]] }),
        json!({ "text": "Cookie: theme=dark; sid=s3cr3t-one; other=s3cr3t-two" }),
    ] {
        let shown = masked(value).to_string();
        assert!(!shown.contains("s3cr3t"), "{shown}");
    }
}

#[test]
fn a_known_secret_is_masked_in_its_encoded_forms() {
    let masker = Masker::new().with_value("p@ss w0rd/long");
    for encoded in [
        "p%40ss%20w0rd%2Flong",
        "p%40ss+w0rd%2Flong",
        "cEBzcyB3MHJkL2xvbmc=",
    ] {
        let shown = masker.mask(&format!("got {encoded}."));
        assert!(
            shown.contains("***") && !shown.contains(&encoded[4..14]),
            "{shown}"
        );
    }
}

#[test]
fn excerpts_are_short_and_cannot_steer_a_terminal() {
    assert_eq!(
        Masker::new().excerpt("\u{1b}[2Jé\nabc".as_bytes(), 7),
        "\\u001b[2Jé\\na…"
    );
    assert_eq!(text::printable("a\u{202e}b\u{9b}"), "a\\u202eb\\u009b");
    assert!(!format!("{:?}", RawJson::from(json!({ "password": "hunter2" }))).contains("hunter2"));
}

#[test]
fn any_white_space_may_follow_a_secret_flag() {
    for text in [
        "--bearer \u{85}-",
        "--cookie \nt.r\u{fffd}",
        "--token \té",
        "--token \u{3000}ab",
    ] {
        assert_eq!(Masker::new().mask(text), text);
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn masking_any_text_leaves_json_valid(text in "(token|--token |cookie|Bearer|://|-----BEGIN PRIVATE KEY|[=:;\"'\\\\ \n\u{85}@{}<>é1])*") {
        let shown = masked(json!({ "text": text }));
        prop_assert!(shown["text"].is_string());
    }
}
