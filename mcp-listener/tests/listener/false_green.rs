//! Mistakes that must not let a test pass, and failures that must not hide their cause.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::FutureExt;
use mcp_testkit_client::Client;
use mcp_testkit_listener::{
    Gate, Listener, Mock, Reply,
    journal::{Event, Verbosity},
    matchers::name,
    model::Tool,
    responders::from_fn,
};
use serde_json::json;

use super::said;

const SHORT: Duration = Duration::from_millis(50);

#[tokio::test]
async fn an_observer_s_panic_fails_verification_and_the_listener_goes_on() {
    let observer = |_: &Event<'_>| panic!("the count is off");
    let server = Listener::builder().observer(observer).start().unwrap();
    let client = Client::connect(server.url()).await.unwrap();
    client.ping().await.unwrap();

    server.journal().clear();
    let error = server.verify().unwrap_err();
    assert_eq!(error.problems(), ["an observer panicked: the count is off"]);
}

#[tokio::test]
async fn the_next_call_is_never_a_past_one() {
    let server = Listener::builder().wait_timeout(SHORT).start().unwrap();
    server.mount(Mock::tool("t").respond(Reply::text("")));
    let client = Client::connect(server.url()).await.unwrap();
    said(&client, "t", json!({ "n": 1 })).await;

    let error = server.wait_for_next(name("t")).await.unwrap_err();
    assert!(error.problems()[0].contains("for a new call"), "{error}");
    let next = server.wait_for_next(name("t"));
    said(&client, "t", json!({ "n": 2 })).await;
    said(&client, "t", json!({ "n": 3 })).await;
    assert_eq!(next.await.unwrap().argument("n").unwrap(), 2);
}

#[test]
fn times_with_no_effect_is_warned_of() {
    let server = Listener::builder()
        .verbosity(Verbosity::Error)
        .start()
        .unwrap();
    let reply = || Reply::text("");
    server.mount(Mock::tool("fine").respond(reply()).times(2).then(reply()));
    assert_eq!(server.warnings(), [""; 0]);

    server.mount(Mock::tool("last").respond(reply()).times(2));
    server.mount(Mock::tool("first").times(2).respond(reply()).expect(1));
    let warnings = server.warnings();
    assert!(warnings[0].contains("on the last responder") && warnings[0].contains("\"last\""));
    assert!(warnings[1].contains("before a responder") && warnings[1].contains("\"first\""));
    assert!(
        server
            .verify()
            .unwrap_err()
            .to_string()
            .contains(&warnings[0])
    );
}

#[tokio::test]
async fn a_ban_that_can_see_no_call_is_warned_of() {
    let server = Listener::builder()
        .verbosity(Verbosity::Error)
        .start()
        .unwrap();
    server.mount(
        Mock::tool("some")
            .when(name("some"))
            .respond(Reply::text("")),
    );
    server.mount(Mock::tool("all").respond(Reply::text("")));
    server.mount(Mock::tool("some").expect(0));
    server.mount(Mock::tool("all").expect(0).priority(1));
    assert_eq!(server.warnings(), [""; 0]);

    server.mount(Mock::tool("all").expect(0));
    assert!(server.warnings()[0].starts_with("`expect(0)` cannot fail on tool \"all\""));
    let client = Client::connect(server.url()).await.unwrap();
    said(&client, "all", json!({})).await;
    assert_eq!(server.verify().unwrap_err().problems().len(), 1);
}

#[tokio::test]
async fn the_latest_override_answers_until_it_is_dropped() {
    let server = Listener::start().unwrap();
    let answering = |text| Mock::tool("t").respond(Reply::text(text));
    server.mount(answering("usual").priority(i32::MAX));
    let client = Client::connect(server.url()).await.unwrap();

    let outer = server.mount_override(answering("outer").priority(5));
    let inner = server.mount_override(Mock::method("tools/call").respond(Reply::text("inner")));
    assert_eq!(said(&client, "t", json!({})).await, "inner");
    drop(inner);
    assert_eq!(said(&client, "t", json!({})).await, "outer");
    drop(outer);
    assert_eq!(said(&client, "t", json!({})).await, "usual");
}

#[tokio::test]
async fn an_override_s_definition_is_listed_unless_it_is_a_bare_name() {
    let server = Listener::start().unwrap();
    let described = |text| Mock::tool(Tool::new("t").with_description(text));
    server.mount(described("usual"));
    let client = Client::connect(server.url()).await.unwrap();

    for (mock, listed) in [(described("other"), "other"), (Mock::tool("t"), "usual")] {
        let _guard = server.mount_override(mock);
        assert_eq!(
            client.list_tools().await.unwrap()[0].description(),
            Some(listed)
        );
    }
}

#[tokio::test]
async fn a_body_s_own_error_is_not_hidden_by_what_it_left_unmet() {
    let server = Listener::start().unwrap();
    server.mount(Mock::tool("t").expect(1));
    let _outer = server.mount_scoped(Mock::tool("outer").expect(1));
    let outcome = server.verify_after(async {
        let _guard = server.mount_scoped(Mock::tool("scoped").expect(1));
        "many".parse::<u8>()
    });
    assert!(outcome.await.is_err());
}

#[tokio::test]
async fn a_body_that_succeeds_is_still_verified() {
    let server = Listener::start().unwrap();
    let outcome = server.verify_after(async {
        let _guard = server.mount_scoped(Mock::tool("scoped").expect(1));
        "1".parse::<u8>()
    });
    let panic = AssertUnwindSafe(outcome).catch_unwind().await.unwrap_err();
    let message = panic.downcast_ref::<String>().unwrap();
    assert!(
        message.contains("expected exactly 1 call(s), got 0: tool \"scoped\""),
        "{message}"
    );
}

#[test]
fn a_guard_is_not_excused_by_what_was_reported_of_an_earlier_one() {
    let server = Listener::start().unwrap();
    let mock = Mock::tool("t").expect(1);
    let first = server.mount_scoped(mock.clone());
    server.verify().unwrap_err();
    drop(first);

    let second = server.mount_scoped(mock);
    assert!(std::panic::catch_unwind(AssertUnwindSafe(|| drop(second))).is_err());
}

#[test]
fn a_failure_names_its_listener() {
    let (plain, line) = (Listener::start().unwrap(), line!());
    let named = Listener::builder().named("billing").start().unwrap();
    let failure = |server: &Listener| {
        server.mount(Mock::tool("t").expect(1));
        server.verify().unwrap_err().to_string()
    };
    assert!(failure(&plain).contains(&format!("Listener: at {}:{line}\n", file!())));
    assert!(failure(&named).contains("Listener: \"billing\" (at "));
}

#[tokio::test]
async fn a_gate_follows_the_wait_timeout_however_it_meets_the_listener() {
    let server = Listener::builder().wait_timeout(SHORT).start().unwrap();
    let (mounted, hidden) = (Gate::new(), Gate::new());
    server.mount(Mock::tool("fixed").respond(Reply::text("").after_gate(&mounted)));
    let reply = Reply::text("").after_gate(&hidden);
    server.mount(Mock::tool("computed").respond(from_fn(move |_| Ok(reply.clone()))));
    let client = Client::connect(server.url()).await.unwrap();
    tokio::spawn(async move { client.call_tool("computed", ()).await });

    for gate in [hidden, mounted, server.gate()] {
        let error = gate.wait_for(2).await.unwrap_err();
        assert!(
            error.problems()[0].starts_with("after 50ms only"),
            "{error}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_journal_follows_the_paused_clock() {
    let server = Listener::start_local().unwrap();
    let delay = Duration::from_secs(20);
    server.mount(Mock::tool("slow").respond(Reply::text("done").after_delay(delay)));
    let client = Client::builder()
        .connect_stream(server.connect())
        .await
        .unwrap();

    assert_eq!(said(&client, "slow", json!({})).await, "done");
    for journal in [server.journal(), client.journal()] {
        let entries = journal.entries();
        assert_eq!(
            entries.last().unwrap().elapsed() - entries[0].elapsed(),
            delay
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_under_the_paused_clock_says_what_works() {
    let server = Listener::start().unwrap();
    server.mount(Mock::any().respond(Reply::pass().after_gate(&Gate::new())));

    let connecting = Client::connect(server.url()).await.unwrap_err().to_string();
    let waiting = server.wait_for(name("t")).await.unwrap_err().to_string();
    for message in [connecting, waiting] {
        assert!(message.contains("`Listener::start_local()`"), "{message}");
    }
}
