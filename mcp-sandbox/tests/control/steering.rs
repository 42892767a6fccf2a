use mcp_testkit_client::{Client, RawJson, model::Change};
use serde_json::json;

use super::{Api, assert_refused, file, in_session, outcome, text};

#[tokio::test]
async fn each_server_has_its_own_mocks_calls_and_verdict() {
    let api = Api::start();
    let (a, a_url) = api
        .create(json!([{ "tool": "t", "reply": "a", "expect": 1 }]))
        .await;
    let (b, b_url) = api
        .create(json!([{ "tool": "t", "reply": "b", "expect": 1 }]))
        .await;
    assert_eq!(
        in_session(&a_url)
            .await
            .call_tool("t", ())
            .await
            .unwrap()
            .text(),
        "a"
    );

    assert_eq!(
        api.get(&format!("{a}/verify")).await,
        json!({ "ok": true, "problems": [], "deviations": [] })
    );
    let verdict = api.get(&format!("{b}/verify")).await;
    assert!(
        verdict["ok"] == false && text(&verdict["problems"][0]).contains("got 0"),
        "{verdict}"
    );
    assert_eq!(api.get(&format!("{b}/calls")).await, json!([]));

    assert_eq!(api.send(&format!("POST {a}/reset"), "").await.0, 204);
    assert_eq!(api.get(&format!("{a}/mocks")).await, json!([]));
    assert_eq!(api.get(&format!("{a}/calls")).await, json!([]));
    let over_sse = Client::connect(b_url.strip_suffix("mcp").unwrap().to_owned() + "sse")
        .await
        .unwrap();
    assert_eq!(over_sse.call_tool("t", ()).await.unwrap().text(), "b");

    assert_eq!(api.send(&format!("DELETE {a}"), "").await.0, 204);
    assert!(Client::connect(a_url).await.is_err());
    assert_refused(
        api.send(&format!("GET {a}/verify"), "").await,
        404,
        "no server has this id",
    );
}

#[tokio::test]
async fn mocks_are_added_counted_and_removed_one_by_one() {
    let api = Api::start();
    let mocks = json!([
        { "tool": "t", "name": "the first", "reply": "first", "expect": 2 },
        { "tool": "t", "reply": "second" },
    ]);
    let (status, added) = api.send("POST /default/mocks", file(mocks)).await;
    assert_eq!(status, 201);
    let client = in_session(&api.listener.url()).await;
    assert_eq!(client.call_tool("t", ()).await.unwrap().text(), "first");
    let listed = api.get("/default/mocks").await;
    assert_eq!(
        (&listed[0]["calls"], &listed[1]["calls"]),
        (&json!(1), &json!(0))
    );

    let (_, verdict) = api.send("DELETE /default/mocks/the%20first", "").await;
    assert!(
        text(&verdict["problems"][0]).contains("expected exactly 2"),
        "{verdict}"
    );
    assert_eq!(client.call_tool("t", ()).await.unwrap().text(), "second");

    let remove = format!("DELETE /default/mocks/{}", text(&added[1]["id"]));
    assert_eq!(api.send(&remove, "").await.1["ok"], true);
    assert_refused(api.send(&remove, "").await, 404, "no mock has this id");
    assert_eq!(client.list_tools().await.unwrap(), []);
}

#[tokio::test]
async fn a_mistake_is_named_and_changes_nothing() {
    let api = Api::start();
    let broken = file(json!([{ "tool": "a" }, { "tool": "b", "chance": 2 }]));
    assert_refused(
        api.send("POST", &broken).await,
        400,
        "body:1: mocks[1].chance: must be",
    );
    assert_refused(
        api.send("POST /default/mocks", &broken).await,
        400,
        "mocks[1].chance",
    );
    let strict = json!({ "version": 1, "server": { "strict": true }, "mocks": [{ "tool": "a" }] });
    assert_refused(
        api.send("POST /default/mocks", strict).await,
        400,
        "server.strict: can be set only",
    );
    assert_eq!(api.get("/default/mocks").await, json!([]));

    assert_refused(
        api.send("GET /default/calls?wait=5", "").await,
        400,
        "with a unit",
    );
    assert_refused(
        api.send("GET /default/calls?tool=a", "").await,
        400,
        "no parameter \"tool\"",
    );
    assert_refused(
        api.send("POST /default/notify", "\"tool\"").await,
        400,
        "expected \"tools\"",
    );
    assert_refused(
        api.send("DELETE /default", "").await,
        400,
        "cannot be deleted",
    );
}

#[cfg(feature = "yaml")]
#[tokio::test]
async fn a_body_may_be_yaml_and_may_set_the_servers_options() {
    let api = Api::start();
    let yaml = "\u{feff}version: 1\r\nserver: { revisions: 2025-06-18 }\r\n";
    let (_, server) = outcome(
        api.request("POST")
            .header("content-type", "application/yaml")
            .body(yaml),
    )
    .await;
    let client = Client::connect(text(&server["url"])).await.unwrap();
    assert_eq!(client.revision().as_str(), "2025-06-18");
}

#[tokio::test]
async fn calls_are_filtered_skipped_and_given_as_they_were_sent() {
    let api = Api::start();
    let mocks = json!([{ "tool": "a", "reply": "hi" }, { "tool": "b", "reply": { "fault": { "status": 503 } } }]);
    let (server, url) = api.create(mocks).await;
    let client = in_session(&url).await;
    let long: RawJson = r#"{"n":12345678901234567890.5}"#.parse().unwrap();
    client.call_tool("a", json!({ "n": 1 })).await.unwrap();
    client.call_tool("b", ()).await.unwrap_err();
    client.call_tool("a", &long).await.unwrap();

    let calls = api.get(&format!("{server}/calls?method=tools/call")).await;
    assert_eq!(
        (&calls[0]["name"], &calls[0]["arguments"]),
        (&json!("a"), &json!({ "n": 1 }))
    );
    assert_eq!(calls[0]["reply"]["result"]["content"][0]["text"], "hi");
    assert_eq!(calls[1]["reply"]["status"], 503);
    let later = api
        .request(&format!("GET {server}/calls?name=a&since=1"))
        .send()
        .await
        .unwrap();
    let later = later.text().await.unwrap();
    assert!(
        later.contains(long.as_str()) && !later.contains(r#"{"n":1}"#),
        "{later}"
    );
    let notified = api
        .get(&format!("{server}/calls?method=notifications/initialized"))
        .await;
    assert_eq!(notified.as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_wait_ends_with_the_call_or_with_its_time() {
    let api = Api::start();
    let (server, url) = api
        .create(json!([{ "tool": "t", "reply": { "fault": "hang" } }]))
        .await;
    let client = in_session(&url).await;
    let path = format!("{server}/calls?name=t&wait=1m");
    let calling = async {
        assert_eq!(
            api.get(&format!("{server}/calls?name=t&wait=50ms")).await,
            json!([])
        );
        client.call_tool("t", ()).await
    };
    tokio::select! {
        calls = api.get(&path) => assert_eq!((&calls[0]["name"], &calls[0]["reply"]), (&json!("t"), &json!(null))),
        answer = calling => panic!("{answer:?}"),
    }
}

#[tokio::test]
async fn changes_are_pushed_and_sessions_expired() {
    let api = Api::start();
    let (server, url) = api.create(json!([{ "tool": "t", "reply": "hi" }])).await;
    let client = in_session(&url).await;
    let mut changes = client.subscribe([Change::Tools]).await.unwrap();
    assert_eq!(
        api.send(&format!("POST {server}/notify"), "\"tools\"")
            .await
            .1,
        json!({ "notified": 1 })
    );
    assert_eq!(changes.recv().await.unwrap(), Change::Tools);

    let (other, other_url) = api.create(json!([{ "tool": "t", "reply": "hi" }])).await;
    let client = in_session(&other_url).await;
    assert_eq!(
        api.send(&format!("POST {other}/expire-sessions"), "")
            .await
            .0,
        204
    );
    assert_eq!(
        api.send(&format!("POST {other}/notify"), "\"tools\"")
            .await
            .1["notified"],
        0
    );
    drop(client);
}

#[tokio::test]
async fn deleting_a_server_ends_all_that_wait_on_it() {
    for reply in [
        json!({ "fault": "hang" }),
        json!({ "progress": { "progress": 1 }, "fault": "hang" }),
    ] {
        let api = Api::start();
        let (path, url) = api
            .create(json!([{ "tool": "slow", "reply": reply }]))
            .await;
        let (client, _progress) = Client::connect(url).await.unwrap().with_progress();
        let delete = async {
            api.get(&format!("{path}/calls?name=slow&wait=10s")).await;
            api.send(&format!("DELETE {path}"), "").await
        };
        let wait = format!("GET {path}/calls?name=other&wait=60s");
        let (called, waited, _) =
            tokio::join!(client.call_tool("slow", ()), api.send(&wait, ""), delete);
        assert!(!called.unwrap_err().is_timeout());
        assert_eq!(waited.0, 404);
    }
}

#[tokio::test]
async fn a_verdict_lists_the_rules_that_the_client_broke() {
    let api = Api::start();
    let (path, url) = api
        .create(json!([{ "tool": "now", "reply": "noon" }]))
        .await;
    let client = Client::connect(url).await.unwrap();
    client.with_header("accept", "*/*").ping().await.unwrap();
    let verdict = api.get(&format!("{path}/verify")).await;
    assert!(
        text(&verdict["deviations"][0]).starts_with("[accept]"),
        "{verdict}"
    );
}
