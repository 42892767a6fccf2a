//! The control API, over HTTP.

mod description;
mod guards;
mod steering;

use mcp_testkit_client::{Client, Revision};
use mcp_testkit_listener::Listener;
use mcp_testkit_sandbox::{Token, control::Control};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

const TOKEN: &str = "control-secret";

/// A listener with the control API.
struct Api {
    listener: Listener,
    url: String,
    http: reqwest::Client,
}

impl Api {
    fn start() -> Self {
        Self::with(|control| control)
    }

    fn with(configure: impl FnOnce(Control) -> Control) -> Self {
        let listener = Listener::builder().verify_on_drop(false).start().unwrap();
        let url = configure(Control::new(&Token::new(TOKEN))).serve_on(&listener);
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        Self {
            listener,
            url,
            http,
        }
    }

    /// `route` is a method and a path, as in `GET /default/verify`.
    fn without_token(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap_or((route, ""));
        self.http.request(
            method.parse::<Method>().unwrap(),
            format!("{}{path}", self.url),
        )
    }

    fn request(&self, route: &str) -> RequestBuilder {
        self.without_token(route).bearer_auth(TOKEN)
    }

    async fn send(&self, route: &str, body: impl ToString) -> (u16, Value) {
        outcome(self.request(route).body(body.to_string())).await
    }

    async fn get(&self, path: &str) -> Value {
        let (status, body) = self.send(&format!("GET {path}"), "").await;
        assert_eq!(status, 200, "{body}");
        body
    }

    /// Makes a server, and gives its path in the API and its URL.
    async fn create(&self, mocks: Value) -> (String, String) {
        let (status, server) = self.send("POST", file(mocks)).await;
        assert_eq!(status, 201, "{server}");
        (
            format!("/{}", text(&server["id"])),
            text(&server["url"]).to_owned(),
        )
    }
}

async fn outcome(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    (
        status,
        serde_json::from_str(&response.text().await.unwrap()).unwrap_or_default(),
    )
}

#[track_caller]
fn assert_refused((status, body): (u16, Value), expected: u16, cause: &str) {
    assert!(
        status == expected && text(&body["error"]["message"]).contains(cause),
        "{status} {body}"
    );
}

fn file(mocks: Value) -> Value {
    json!({ "version": 1, "mocks": mocks })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

async fn in_session(url: &str) -> Client {
    Client::builder()
        .revision(Revision::LATEST_HANDSHAKE)
        .connect(url)
        .await
        .unwrap()
}
