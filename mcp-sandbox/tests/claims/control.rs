//! The limits of the control API's servers.

use mcp_testkit_listener::Listener;
use mcp_testkit_sandbox::{Token, control::Control};
use serde_json::{Value, json};

use crate::support::{MIB, assert_says, assert_session_limit, http_client, post, request};

const TOKEN: &str = "control-secret";

fn control() -> Control {
    Control::new(&Token::new(TOKEN))
}

/// Makes an isolated server, and gives its URL in the API and its own URL.
async fn create_server(listener: &Listener) -> (String, String) {
    let api = control().serve_on(listener);
    let response = http_client().post(&api).bearer_auth(TOKEN).send().await;
    let server: Value = serde_json::from_str(&response.unwrap().text().await.unwrap()).unwrap();
    let text = |key: &str| server[key].as_str().unwrap().to_owned();
    (format!("{api}/{}", text("id")), text("url"))
}

#[test]
fn there_may_be_256_servers_that_expire_after_10_minutes_by_default() {
    assert_says(format!("{:?}", control()), "max_servers: 256, expiry: 600s");
}

#[tokio::test]
async fn an_isolated_server_keeps_1000_sessions() {
    let listener = Listener::start().unwrap();
    let (_, url) = create_server(&listener).await;
    assert_session_limit(&url, TOKEN, 1_000).await;
}

#[tokio::test]
async fn the_journal_of_an_isolated_server_keeps_16_mib() {
    let (listener, http) = (Listener::start().unwrap(), http_client());
    let (api, url) = create_server(&listener).await;
    let ping = request(1, "ping", json!({ "padding": "a".repeat(MIB) })).to_string();

    // The API refuses `since` once the journal has dropped an entry.
    for (pings, status) in [(15, 200), (1, 409)] {
        for _ in 0..pings {
            post(&http, &url).body(ping.clone()).send().await.unwrap();
        }
        let calls = http.get(format!("{api}/calls?since=100"));
        let response = calls.bearer_auth(TOKEN).send().await.unwrap();
        assert_eq!(response.status(), status);
    }
}
