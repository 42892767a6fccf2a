use std::time::Duration;

use mcp_testkit_client::Client;
use mcp_testkit_listener::{Limits, Listener};
use mcp_testkit_sandbox::{Token, control::Control};
use serde_json::{Value, json};

use super::{Api, TOKEN, assert_refused, file, in_session, outcome};

#[tokio::test]
async fn nothing_is_served_without_the_token_or_to_another_site() {
    let api = Api::start();
    for route in [
        "POST",
        "GET /default/verify",
        "POST /default/reset",
        "GET /no/such/route",
    ] {
        assert_refused(outcome(api.without_token(route)).await, 401, "bearer token");
        assert_refused(
            outcome(api.without_token(route).bearer_auth("wrong")).await,
            401,
            "not valid",
        );
        assert_refused(
            outcome(api.request(route).header("host", "evil.example")).await,
            403,
            "Host",
        );
        let foreign = api.request(route).header("origin", "https://evil.example");
        assert_refused(outcome(foreign).await, 403, "Origin");
    }
    assert!(!api.listener.journal().to_json_lines().contains(TOKEN));
    assert!(!format!("{:?}", Control::new(&Token::new(TOKEN))).contains(TOKEN));
}

#[tokio::test]
async fn a_listener_has_no_control_api_unless_it_is_given_one() {
    let (api, plain) = (Api::start(), Listener::start().unwrap());
    let request = api
        .http
        .post(plain.base_url() + "/_testkit/servers")
        .bearer_auth(TOKEN);
    assert_eq!(outcome(request).await.0, 404);
}

#[cfg(feature = "schema")]
#[tokio::test]
async fn a_file_that_a_request_names_is_not_read() {
    let api = Api::start();
    let named = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&named, "false").unwrap();
    let path = named.path().display();
    assert_eq!(api.send("POST", json!(path.to_string())).await.0, 400);

    let tool = json!({ "name": "t", "inputSchema": { "$ref": format!("file://{path}") } });
    let body = json!({ "version": 1, "server": { "checkSchemas": true }, "mocks": [{ "tool": tool, "reply": "hi" }] });
    let (_, server) = api.send("POST", body).await;
    // The schema in that file would refuse every call.
    let client = in_session(super::text(&server["url"])).await;
    assert_eq!(client.call_tool("t", ()).await.unwrap().text(), "hi");
}

#[tokio::test]
async fn servers_mocks_and_bodies_are_bounded() {
    let api = Api::with(|control| control.max_servers(2));
    let (first, _) = api.create(json!([])).await;
    api.create(json!([])).await;
    assert_refused(api.send("POST", "").await, 429, "at most 2 servers");
    api.send(&format!("DELETE {first}"), "").await;
    assert_eq!(api.send("POST", "").await.0, 201);

    let many = file(Value::from(vec![json!({ "tool": "t" }); 10_001]));
    assert_refused(
        api.send("POST /default/mocks", many).await,
        413,
        "at most 10000 mocks",
    );
    let large = format!(
        "{}{}",
        file(json!([{ "tool": "t", "name": "large" }])),
        " ".repeat(9 << 20)
    );
    assert_eq!(api.send("POST /default/mocks", &large).await.0, 201);
    assert_refused(
        api.send("POST /default/mocks", &large).await,
        413,
        "16 MiB of mocks files",
    );
    api.send("DELETE /default/mocks/large", "").await;
    assert_eq!(api.send("POST /default/mocks", &large).await.0, 201);
    assert_refused(
        api.send("POST", " ".repeat(17 << 20)).await,
        413,
        "message_bytes",
    );
    assert_refused(
        api.send("GET /default/calls?wait=1h", "").await,
        400,
        "at most 300s",
    );
}

#[tokio::test]
async fn since_is_refused_once_the_journal_has_dropped_calls() {
    let limits = Limits::default().with_journal_entries(2);
    let listener = Listener::builder().limits(limits).start().unwrap();
    let url = Control::new(&Token::new(TOKEN)).serve_on(&listener);
    let api = Api {
        listener,
        url,
        ..Api::start()
    };
    in_session(&api.listener.url()).await.ping().await.unwrap();
    assert_refused(
        api.send("GET /default/calls?since=1", "").await,
        409,
        "has dropped",
    );
}

#[tokio::test]
async fn a_forgotten_server_expires_and_one_in_use_does_not() {
    let api = Api::with(|control| control.expire_after(Duration::from_secs(1)));
    let (used, _) = api.create(json!([])).await;
    let wait = format!("{used}/calls?wait=1m");
    let expiring = async {
        let (forgotten, url) = api.create(json!([{ "tool": "t" }])).await;
        let sse_url = url.strip_suffix("mcp").unwrap().to_owned() + "sse";
        let client = Client::connect(sse_url).await.unwrap();
        // The stream ends with its server.
        client.notifications().recv().await.unwrap_err();
        forgotten
    };
    let forgotten = tokio::select! {
        calls = api.get(&wait) => panic!("{calls}"),
        forgotten = expiring => forgotten,
    };
    assert_eq!(api.get(&format!("{used}/verify")).await["ok"], true);
    assert_refused(
        api.send(&format!("GET {forgotten}/verify"), "").await,
        404,
        "not used for 1s",
    );
}
