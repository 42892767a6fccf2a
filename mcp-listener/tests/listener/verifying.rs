use std::{panic::AssertUnwindSafe, time::Duration};

use insta::assert_snapshot;
use mcp_testkit_client::{Client, Error};
use mcp_testkit_listener::{
    Limits, Listener, Mock, Reply, Revision, VerifyError, matchers::*, responders::from_fn,
};
use serde_json::json;

use crate::listener::said;

async fn pair() -> (Listener, Client) {
    let server = Listener::builder()
        .seed(7)
        .wait_timeout(Duration::from_millis(200))
        .start()
        .unwrap();
    let client = Client::connect(server.url()).await.unwrap();
    (server, client)
}

/// The message, without the line numbers of this file.
fn shown(error: VerifyError) -> String {
    let text = error.to_string();
    let mut parts = text
        .split(&format!("{}:", file!()))
        .map(str::to_owned)
        .collect::<Vec<_>>();
    parts.iter_mut().skip(1).for_each(|part| {
        *part = part
            .trim_start_matches(|c: char| c.is_ascii_digit())
            .to_owned()
    });
    parts.join("FILE:LINE")
}

#[tokio::test]
async fn a_miss_shows_the_nearest_mock_and_the_differing_path() {
    let (server, client) = pair().await;
    server.mount(Mock::tool("other"));
    server.mount(Mock::tool("book").when(args(json!({ "trip": { "to": "Rome" }, "seats": 9 }))));
    server.mount(
        Mock::tool("book")
            .when(arg_at("/trip/to", "Paris"))
            .named("to Paris")
            .expect(1),
    );
    let outcome = client
        .call_tool(
            "book",
            json!({ "password": "hunter2", "trip": { "to": "Lyon" } }),
        )
        .await;
    assert!(matches!(
        &outcome,
        Err(Error::Rpc(error))
            if error.code() == -32602 && error.message().contains("expected \"Paris\"")
    ));
    said(&client, "othr", json!({})).await;

    assert_snapshot!(shown(server.verify().unwrap_err()), @r#"
    verification failed:
    - no mock matches tools/call book {"password":"***","trip":{"to":"Lyon"}}
      nearest: "to Paris": tool "book" when /arguments/trip/to is "Paris" (at FILE:LINE)
        /arguments/trip/to: expected "Paris", got "Lyon"
    - no mock matches tools/call othr
      nearest: tool "other" (at FILE:LINE)
        /name: expected "other", got "othr"
    - expected exactly 1 call(s), got 0: "to Paris": tool "book" when /arguments/trip/to is "Paris" (at FILE:LINE)
    Listener: at FILE:LINE
    Latest requests:
      server/discover
      tools/call book {"password":"***","trip":{"to":"Lyon"}}
      tools/call othr {}
    Seed: 7
    "#);
}

#[tokio::test]
async fn a_miss_gets_the_error_of_its_method_and_revision() {
    let server = Listener::start().unwrap();
    for (revision, not_found) in [
        (Revision::V2025_11_25, -32002),
        (Revision::V2026_07_28, -32602),
    ] {
        let client = Client::builder()
            .revision(revision)
            .connect(server.url())
            .await
            .unwrap();
        assert!(matches!(
            client.read_resource("a://b").await,
            Err(Error::Rpc(error)) if error.code() == not_found
        ));
        assert!(matches!(
            client.request("odd", ()).await,
            Err(Error::Rpc(error)) if error.code() == -32601
        ));
    }
    assert!(server.verify().unwrap_err().problems()[1].starts_with("2 times: no mock matches odd"));
}

#[tokio::test]
async fn a_panic_fails_the_test_and_leaves_the_listener_serving() {
    let (server, client) = pair().await;
    server.mount(
        Mock::tool("t")
            .respond(from_fn(|_| panic!("out of {}", "cheese")))
            .then(Reply::text("fine")),
    );
    assert!(said(&client, "t", json!({})).await.contains("panicked"));
    assert_eq!(said(&client, "t", json!({})).await, "fine");
    assert_snapshot!(shown(server.verify().unwrap_err()), @r#"
    verification failed:
    - a responder or matcher panicked on tools/call t
      mock: tool "t" (at FILE:LINE)
      panic: out of cheese
    Listener: at FILE:LINE
    Latest requests:
      server/discover
      tools/call t {}
      tools/call t {}
    Seed: 7
    "#);
}

#[tokio::test]
async fn order_is_checked() {
    let (server, client) = pair().await;
    let [open, write] = ["open", "write"].map(|name| server.mount(Mock::tool(name)));
    server.expect_order([&open, &write]);
    said(&client, "write", json!({})).await;
    assert!(server.verify().unwrap_err().problems()[0].contains("never called: tool \"open\""));
    said(&client, "open", json!({})).await;
    assert!(
        server.verify().unwrap_err().problems()[0]
            .starts_with("called out of order\n  expected first: tool \"open\"")
    );
    server.reset();
}

#[tokio::test]
async fn counts_stay_exact_when_the_journal_drops_entries() {
    let server = Listener::builder()
        .limits(Limits::default().with_journal_entries(2))
        .start()
        .unwrap();
    let mock = server.mount(Mock::tool("t").expect(4..=5));
    let client = Client::connect(server.url()).await.unwrap();
    for calls in 1..=6 {
        said(&client, "t", json!({})).await;
        assert_eq!(
            (mock.call_count(), server.verify().is_ok()),
            (calls, (4..=5).contains(&calls))
        );
    }
}

#[test]
fn dropping_verifies_unless_told_not_to_or_already_panicking() {
    let unmet = || Listener::builder().mount(Mock::tool("t").expect(1));
    let message = |run: &dyn Fn()| {
        std::panic::catch_unwind(AssertUnwindSafe(run))
            .err()
            .map(|panic| *panic.downcast::<String>().unwrap())
    };

    let on_drop = message(&|| drop(unmet().start())).unwrap();
    assert!(
        on_drop.contains("expected exactly 1 call(s), got 0")
            && on_drop.contains("left early through `?`"),
        "{on_drop}"
    );
    assert!(
        message(&|| drop(
            Listener::start()
                .unwrap()
                .mount_scoped(Mock::tool("t").expect(1))
        ))
        .is_some()
    );
    assert_eq!(
        message(&|| drop(unmet().verify_on_drop(false).start())),
        None
    );
    let own = message(&|| {
        let server = unmet().start();
        panic!("my own, {}", server.is_ok());
    });
    assert_eq!(own.unwrap(), "my own, true");
}

#[tokio::test]
async fn calls_can_be_awaited_and_queried_with_their_replies() {
    let (server, client) = pair().await;
    server.mount(
        Mock::tool("t")
            .respond(Reply::text("a"))
            .then(Reply::text("b")),
    );
    said(&client, "t", json!({ "n": 1 })).await;
    let (call, _) = tokio::join!(
        server.wait_for(arg("n", 2)),
        said(&client, "t", json!({ "n": 2 }))
    );
    assert_eq!(call.unwrap().name(), Some("t"));

    let calls = server.calls(name("t").and(arg("n", 2)));
    assert_eq!(
        (
            calls.len(),
            calls[0]
                .result()
                .unwrap()
                .pointer("/content/0/text")
                .unwrap()
                .as_str()
        ),
        (1, "\"b\"")
    );
    assert_eq!(
        server.wait_for(arg("n", 3)).await.unwrap_err().problems(),
        ["waited 200ms for a call where /arguments/n is 3"]
    );
}

#[tokio::test]
async fn a_shadowed_mock_and_a_masked_mismatch_explain_themselves() {
    let server = Listener::start().unwrap();
    server.mount(Mock::tool("t").named("general").respond(Reply::text("")));
    server.mount(Mock::tool("t").respond(Reply::text("")).expect(1));
    server.mount(
        Mock::tool("login").when(mcp_testkit_listener::matchers::arg("password", "hunter2")),
    );
    let client = mcp_testkit_client::Client::connect(server.url())
        .await
        .unwrap();
    client.call_tool("t", ()).await.unwrap();
    let error = client
        .call_tool("login", serde_json::json!({ "password": "other" }))
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.ends_with("\n      /arguments/password differs; both values are masked"),
        "{error}"
    );
    let report = server.verify().unwrap_err().to_string();
    assert!(
        report.contains("tried before it, and took 1 call(s): \"general\""),
        "{report}"
    );
}

#[tokio::test]
async fn a_call_with_questions_is_one_call_in_both_eras() {
    use mcp_testkit_client::{Answers, Client, Revision};
    use mcp_testkit_listener::{matchers::name, model::Question};

    for revision in [Revision::LATEST_HANDSHAKE, Revision::LATEST] {
        let server = Listener::start().unwrap();
        server.mount(
            Mock::tool("t").respond(Reply::text("done").after_asking("where", Question::roots())),
        );
        let builder = Client::builder()
            .revision(revision)
            .handler(Answers::new().roots(["file:///"]));
        builder
            .connect(server.url())
            .await
            .unwrap()
            .call_tool("t", ())
            .await
            .unwrap();
        let [call] = &server.calls(name("t"))[..] else {
            panic!("{}", server.journal())
        };
        assert!(call.result().unwrap().as_str().contains("done"));
    }
}

#[tokio::test]
async fn a_panic_in_an_authenticator_is_a_500_and_fails_verification() {
    use mcp_testkit_listener::{Authenticator, Caller, Refusal, async_trait, http::request::Parts};

    struct Broken;

    #[async_trait]
    impl Authenticator for Broken {
        async fn authenticate(&self, _: &Parts) -> Result<Caller, Refusal> {
            panic!("no database")
        }
    }

    let server = Listener::builder().authenticator(Broken).start().unwrap();
    assert!(
        mcp_testkit_client::Client::connect(server.url())
            .await
            .unwrap_err()
            .to_string()
            .contains("HTTP 500")
    );
    assert!(
        server
            .verify()
            .unwrap_err()
            .to_string()
            .contains("panic: no database")
    );
}
