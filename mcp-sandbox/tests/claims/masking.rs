//! What is masked or escaped, and what is not.

use std::sync::Arc;

use mcp_testkit_client::{Client, Masker, RpcError};
use mcp_testkit_listener::{
    Listener, Mock, Reply,
    journal::{Event, Verbosity},
};
use parking_lot::Mutex;
use serde_json::json;

use crate::support::{assert_says, connect, endpoint_with_tool};

#[test]
fn each_name_that_the_manual_lists_is_masked() {
    for name in ["authorization", "cookie", "password", "token", "api_key"] {
        let masked = Masker::new().mask(&json!({ name: "hunter2" }).to_string());
        assert_eq!(masked, json!({ name: "***" }).to_string());
    }
}

#[test]
fn private_keys_and_json_web_tokens_are_masked_by_their_look() {
    for (text, shown) in [
        (
            "-----BEGIN PRIVATE KEY-----\nTWFkZVVw\n-----END PRIVATE KEY-----",
            "-----BEGIN***-----END PRIVATE KEY-----",
        ),
        (
            "got eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2lnbg now",
            "got *** now",
        ),
    ] {
        assert_eq!(Masker::new().mask(text), shown);
    }
}

#[test]
fn a_masker_learns_secrets_of_6_to_4096_bytes() {
    for (bytes, is_learned) in [(5, false), (6, true), (4_096, true), (4_097, false)] {
        let (masker, secret) = (Masker::new().learning(), "7".repeat(bytes));
        masker.learn_named("password", &secret);
        assert_eq!(masker.mask(&secret) == "***", is_learned, "{bytes} bytes");
    }
}

#[test]
fn a_masker_remembers_the_newest_4096_secrets_that_it_has_learned() {
    let masker = Masker::new().learning();
    for number in 0..=4_096 {
        masker.learn_named("password", &format!("hush{number:04}"));
    }
    assert_eq!(masker.mask("hush0000 hush0001"), "hush0000 ***");
}

#[tokio::test]
async fn a_result_reaches_its_caller_unmasked() {
    let server = endpoint_with_tool(Reply::text("password=hunter2"));
    let client = connect(Client::builder(), &server).await;
    let result = client.call_tool("work", ()).await.unwrap();
    assert_eq!(result.text(), "password=hunter2");
    assert_says(client.journal(), "password=***");
}

#[tokio::test]
async fn logs_errors_and_journals_show_no_secret_and_no_control_character() {
    // The second character begins a command to a terminal, and JSON lets it stand unescaped.
    let text = "\u{1b}\u{9b}2J password=hunter2";
    let log = Arc::new(Mutex::new(String::new()));
    let lines = log.clone();
    let server = Listener::builder()
        .verbosity(Verbosity::Debug)
        .observer(move |event: &Event<'_>| {
            if let Event::Log(_, line) = event {
                lines.lock().push_str(line);
            }
        })
        .mount(Mock::tool("work").respond(Reply::error(RpcError::internal(text))))
        .endpoint();
    let client = connect(Client::builder(), &server).await;
    let error = client.call_tool("work", ()).await.unwrap_err();
    let unexpected = client.call_tool("other", json!({ "text": text })).await;
    unexpected.unwrap_err();

    for shown in [
        log.lock().clone(),
        error.to_string(),
        format!("{error:?}"),
        client.journal().to_string(),
        server.verify().unwrap_err().to_string(),
    ] {
        assert_says(&shown, "password=***");
        assert!(!shown.contains("hunter2"), "{shown}");
        assert!(!shown.contains(['\u{1b}', '\u{9b}']), "{shown:?}");
    }
}

#[tokio::test]
async fn either_builder_takes_a_masker_of_your_own() {
    let masker = Masker::new()
        .with_key("iban")
        .with_value("open-sesame")
        .except_key("token");
    let server = Listener::builder()
        .masker(masker.clone())
        .mount(Mock::tool("work").respond(Reply::text("done")))
        .endpoint();
    let client = connect(Client::builder().masker(masker), &server).await;
    let arguments = json!({ "iban": "DE89 3704", "note": "open-sesame", "token": "ETH" });
    client.call_tool("work", arguments).await.unwrap();

    for shown in [
        client.journal().to_json_lines(),
        server.journal().to_json_lines(),
    ] {
        for part in [r#""iban":"***""#, r#""note":"***""#, r#""token":"ETH""#] {
            assert_says(&shown, part);
        }
    }
}

#[test]
fn only_a_small_number_is_taken_for_a_count() {
    for name in ["pass", "token"] {
        for (number, shown) in [(99_999, json!(99_999)), (100_000, json!("***"))] {
            let masked = Masker::new().mask(&json!({ name: number }).to_string());
            assert_eq!(masked, json!({ name: shown }).to_string());
        }
    }
}
