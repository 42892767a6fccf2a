//! Whatever the control API is sent, it answers in JSON and never with a server error.
//!
//! An input is the mocks file of a new server, and then requests, each after a NUL. The first line
//! of a request is its method and its path below that server, and the rest is its body.
#![no_main]

use std::sync::LazyLock;

use http_body_util::{BodyExt, Full};
use hyper::{Request, body::Bytes, service::Service};
use mcp_testkit_listener::Listener;
use mcp_testkit_sandbox::{Token, control::Control};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

struct Api {
    listener: Listener,
    token: Token,
    /// Its clock is paused, so a request that waits for calls ends at once.
    runtime: Runtime,
}

static API: LazyLock<Api> = LazyLock::new(|| {
    let (listener, token) = (Listener::start().unwrap(), Token::generate());
    Control::new(&token).serve_on(&listener);
    let runtime = Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    Api {
        listener,
        token,
        runtime,
    }
});

/// Gives the body of the response. It is `None` if there is none, or HTTP cannot carry the request.
async fn send(method: &str, path: &str, body: &[u8]) -> Option<Value> {
    let request = Request::builder()
        .method(method)
        .uri(format!("/_testkit/servers{path}"))
        .header("host", "localhost")
        .header("authorization", format!("Bearer {}", API.token.expose()))
        .body(Full::new(Bytes::copy_from_slice(body)))
        .ok()?;
    let Ok(response) = API.listener.endpoint().service("").call(request).await;
    assert!(
        !response.status().is_server_error(),
        "{}",
        response.status()
    );
    let body = response.collect().await.unwrap().to_bytes();
    (!body.is_empty()).then(|| serde_json::from_slice(&body).unwrap())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    API.runtime.block_on(async {
        let mut parts = input.split(|byte| *byte == 0);
        let created = send("POST", "", parts.next().unwrap_or_default())
            .await
            .unwrap();
        let Some(id) = created["id"].as_str() else {
            return;
        };
        for request in parts {
            let mut lines = request.splitn(2, |byte| *byte == b'\n');
            let first_line = String::from_utf8_lossy(lines.next().unwrap_or_default());
            let (method, path) = first_line.split_once(' ').unwrap_or(("GET", &first_line));
            send(
                method,
                &format!("/{id}/{path}"),
                lines.next().unwrap_or_default(),
            )
            .await;
        }
        send("DELETE", &format!("/{id}"), &[]).await;
    });
});
