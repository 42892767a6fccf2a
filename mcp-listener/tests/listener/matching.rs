use mcp_testkit_client::Client;
use mcp_testkit_listener::{
    BearerAuth, Call, Listener, Matcher, Mock, Reply, Revision, TransportKind, matchers::*,
    model::Tool, responders::from_fn,
};
use serde_json::{Value, json};

use crate::listener::said;

#[tokio::test]
async fn each_matcher_takes_what_it_should_and_no_more() {
    let server = Listener::builder()
        .authenticator(BearerAuth::nobody().with_caller("ada", "t0ken"))
        .fallback(Reply::text("no"))
        .start()
        .unwrap();
    let client = Client::builder()
        .bearer("t0ken")
        .header("X-Team", "a")
        .connect(server.url())
        .await
        .unwrap();
    let arguments = json!({ "n": 1, "place": { "city": "Paris", "zip": "75" } });
    let any = || Mock::method("tools/call");
    let cases = [
        (any().when(method("tools/call")), any().when(method("ping"))),
        (any().when(name("t")), any().when(name("u"))),
        (any().when(arg("n", 1.0)), any().when(arg("n", "1"))),
        (
            any().when(args(arguments.clone())),
            any().when(args(json!({ "n": 1 }))),
        ),
        (
            any().when(args_containing(json!({ "place": { "zip": "75" } }))),
            any().when(args_containing(json!({ "x": null }))),
        ),
        (
            any().when(params_containing(json!({ "name": "t" }))),
            any().when(params_containing(json!({ "n": 1 }))),
        ),
        (
            any().when(arg_at("/place/city", "Paris")),
            any().when(arg_at("/place/city", "Lyon")),
        ),
        (
            any().when(arg_where("n", Value::is_number)),
            any().when(arg_where("absent", |_| true)),
        ),
        (
            any().when(header("x-team", "a")),
            any().when(header("x-team", "b")),
        ),
        (
            any().when(revision(Revision::LATEST)),
            any().when(revision(Revision::V2025_06_18)),
        ),
        (
            any().when(transport(TransportKind::Http)),
            any().when(transport(TransportKind::Sse)),
        ),
        (any().when(caller("ada")), any().when(caller("bob"))),
        (
            any().when(name("t").and(arg("n", 1))),
            any().when(name("t").and(arg("n", 2))),
        ),
        (
            any().when(name("u").or(arg("n", 1))),
            any().when(name("u").or(arg("n", 2))),
        ),
        (any().when(not(name("u"))), any().when(not(name("t")))),
        (
            any().when(|call: &Call| call.client_info().is_some()),
            any().when(|call: &Call| call.session_id().is_some()),
        ),
    ];
    for (mock, expected) in cases
        .into_iter()
        .flat_map(|(hit, miss)| [(hit, "yes"), (miss, "no")])
    {
        let scoped = server.mount_scoped(mock.respond(Reply::text("yes")));
        assert_eq!(
            said(&client, "t", arguments.clone()).await,
            expected,
            "{scoped:?}"
        );
    }
}

#[tokio::test]
async fn uris_and_templates_choose_resources() {
    let server = Listener::builder()
        .fallback(Reply::text("none"))
        .start()
        .unwrap();
    let variables = || {
        from_fn(|call| {
            Ok(Reply::text(
                ["a", "b"]
                    .map(|name| call.variable(name).unwrap_or_default())
                    .join("|"),
            ))
        })
    };
    server.mount(Mock::resource_template("users://{a}/posts/{b}.md").respond(variables()));
    server.mount(Mock::resource_template("file:///{+a}").respond(variables()));
    server.mount(Mock::resource_template("find://all{?a,b}").respond(variables()));
    server.mount(
        Mock::method("resources/read")
            .when(uri("x://1").or(uri_template("y://{id}")))
            .respond(Reply::text("matched")),
    );
    let client = Client::connect(server.url()).await.unwrap();
    for (uri, text) in [
        ("users://7/posts/v1.2.md", "7|v1.2"),
        ("users://7/8/posts/x.md", "none"),
        ("users:///posts/x.md", "|x"),
        ("file:///etc/my%20file", "etc/my file|"),
        ("find://all?b=2&a=1", "1|2"),
        ("find://all", "|"),
        ("x://1", "matched"),
        ("y://2", "matched"),
        ("x://2", "none"),
    ] {
        assert_eq!(
            client.read_resource(uri).await.unwrap().text(),
            text,
            "{uri}"
        );
    }
}

/// Each URI is what RFC 6570 expands the template to, given the values beside it.
#[tokio::test]
async fn a_template_matches_each_of_its_expansions() {
    for (template, uri, values) in [
        ("x://h/{a,b}", "x://h/1,2", "1|2"),
        ("x://h/{a}", "x://h/caf%C3%A9%2F", "café/|"),
        ("x://h/{a:3}{b}", "x://h/abcdef", "abc|def"),
        ("x://h{/a,b}", "x://h/1/2", "1|2"),
        ("x://h{/a,b}", "x://h", "|"),
        ("x://h{/a*}", "x://h/1/2/3", "1/2/3|"),
        ("x://h/f{.a}", "x://h/f.json", "json|"),
        ("x://h/f{.a}", "x://h/f", "|"),
        ("x://h/m{;a,b}", "x://h/m;a=1;b", "1|"),
        ("x://h/m{;a,b}", "x://h/m;b=2", "|2"),
        ("x://h{#a}", "x://h#p/q", "p/q|"),
        ("x://h?fixed=1{&a,b}", "x://h?fixed=1&b=2", "|2"),
        ("x://h{?a*}", "x://h?a=1&a=2", "1,2|"),
        ("x://h{?a}{#b}", "x://h?a=1#top", "1|top"),
        ("x://h/é {a}", "x://h/%C3%A9%201", "1|"),
    ] {
        let shown = from_fn(|call| {
            let value = |name| call.variable(name).unwrap_or_default();
            Ok(Reply::text(["a", "b"].map(value).join("|")))
        });
        let server = Listener::start().unwrap();
        server.mount(Mock::resource_template(template).respond(shown));
        let client = Client::connect(server.url()).await.unwrap();
        let read = client.read_resource(uri).await;
        assert_eq!(read.unwrap().text(), values, "{template} and {uri}");
    }
}

#[tokio::test]
async fn priority_comes_first_and_mocks_change_while_it_runs() {
    let server = Listener::builder().verify_on_drop(false).start().unwrap();
    let client = Client::connect(server.url()).await.unwrap();
    server.mount(Mock::tool("t").respond(Reply::text("once")).up_to(1));
    server.mount(
        Mock::tool(Tool::new("t").with_description("Described")).respond(Reply::text("later")),
    );
    let scoped = server.mount_scoped(
        Mock::method("tools/call")
            .respond(Reply::text("urgent"))
            .priority(1),
    );
    assert_eq!(said(&client, "t", json!({})).await, "urgent");
    drop(scoped);
    assert_eq!(
        [
            said(&client, "t", json!({})).await,
            said(&client, "t", json!({})).await
        ],
        ["once", "later"]
    );
    assert_eq!(
        client.list_tools().await.unwrap(),
        [Tool::new("t").with_description("Described")]
    );

    server.reset();
    assert!(server.journal().entries().is_empty() && client.list_tools().await.unwrap().is_empty());
    assert!(
        said(&client, "t", json!({}))
            .await
            .contains("no mock matches")
    );
}

#[tokio::test]
async fn the_handshake_and_the_lists_can_be_mocked() {
    let server = Listener::builder()
        .revisions([Revision::V2025_11_25])
        .start()
        .unwrap();
    let greeting = json!({
        "protocolVersion": "2024-11-05",
        "capabilities": {},
        "serverInfo": { "name": "old", "version": "0" },
    });
    server.mount(
        Mock::method("initialize")
            .respond(Reply::result(greeting))
            .expect(1),
    );
    server.mount(Mock::method("notifications/initialized").expect(1));
    server.mount(
        Mock::method("tools/list")
            .respond(Reply::result(json!({ "tools": [Tool::new("made-up")] }))),
    );

    let client = Client::connect(server.url()).await.unwrap();
    assert_eq!(
        (client.revision(), client.server_info().unwrap().name()),
        (Revision::V2024_11_05, "old")
    );
    assert_eq!(client.list_tools().await.unwrap(), [Tool::new("made-up")]);
    server.journal().assert_conformant();
}

#[tokio::test]
async fn a_sequence_runs_for_all_or_for_each_session() {
    let server = Listener::start().unwrap();
    let flaky = |name| {
        Mock::tool(name)
            .respond(Reply::tool_error("busy"))
            .times(2)
            .then(Reply::text("ok"))
    };
    server.mount(flaky("shared"));
    server.mount(flaky("own").per_session());
    server.mount(Mock::tool("count").respond(from_fn(|call| {
        Ok(Reply::text(
            call.session_state(|count: &mut u32| std::mem::replace(count, *count + 1))
                .to_string(),
        ))
    })));
    for shared in [["failed: busy", "failed: busy", "ok", "ok"], ["ok"; 4]] {
        let client = Client::builder()
            .revision(Revision::LATEST_HANDSHAKE)
            .connect(server.url())
            .await
            .unwrap();
        for (turn, own) in ["failed: busy", "failed: busy", "ok", "ok"]
            .into_iter()
            .enumerate()
        {
            assert_eq!(said(&client, "shared", json!({})).await, shared[turn]);
            assert_eq!(said(&client, "own", json!({})).await, own);
            assert_eq!(said(&client, "count", json!({})).await, turn.to_string());
        }
    }
}

#[tokio::test]
async fn mocks_that_are_found_by_their_arguments_keep_their_place_among_the_others() {
    let server = Listener::start().unwrap();
    let tool = || Mock::tool("t");
    let once = |mock: Mock, text| server.mount(mock.up_to(1).respond(Reply::text(text)));
    for number in 2..500 {
        once(tool().when(arg("n", number)), "another");
    }
    let counting = server.mount(tool().when(arg("n", 1)));
    once(tool().when(args(json!({ "n": 1, "m": [2] }))), "exact");
    once(tool().when_fn(|_| true), "closure");
    once(
        Mock::method("tools/call").when(name("t").and(arg("n", 1))),
        "method",
    );
    once(tool().when(arg("n", 1)), "unmounted")
        .unmount()
        .unwrap();
    once(tool().when(args_containing(json!({ "m": [2] }))), "subset");
    once(tool().when(arg("n", 1)).priority(1), "first");

    let client = Client::connect(server.url()).await.unwrap();
    for expected in ["first", "exact", "closure", "method", "subset"] {
        assert_eq!(
            said(&client, "t", json!({ "m": [2.0], "n": 1 })).await,
            expected
        );
    }
    assert_eq!(counting.call_count(), 4);
}

#[tokio::test]
async fn arguments_with_too_many_members_for_the_index_still_match() {
    let large = Value::from_iter((0..2000).map(|number| (number.to_string(), number)));
    let file = json!({ "version": 1, "mocks": [
        { "tool": "t", "when": { "exactArguments": { "n": 1 } }, "reply": "small" },
        { "tool": "t", "when": { "exactArguments": large }, "reply": "large" },
    ] });
    let file = mcp_testkit_listener::MocksFile::parse("large.json", &file.to_string()).unwrap();
    let server = file.configure(Listener::builder()).start().unwrap();
    let client = Client::connect(server.url()).await.unwrap();
    assert_eq!(said(&client, "t", large).await, "large");
}

#[tokio::test]
async fn a_closure_sees_the_calls_that_a_later_matcher_would_turn_away() {
    let server = Listener::start().unwrap();
    let (seen, mut sightings) = tokio::sync::mpsc::unbounded_channel();
    let closure = move |_: &mcp_testkit_listener::Call| seen.send(()).is_ok();
    let nested = arg("a", 1).and(closure).and(arg("b", 2));
    server.mount(Mock::tool("t").when(nested).respond(Reply::text("nested")));
    server.mount(Mock::tool("t").respond(Reply::text("other")));

    let client = Client::connect(server.url()).await.unwrap();
    assert_eq!(said(&client, "t", json!({ "a": 1, "b": 3 })).await, "other");
    assert_eq!(sightings.try_recv(), Ok(()));
}

#[tokio::test]
async fn a_mock_that_is_unmounted_while_a_call_is_matched_does_not_answer_it() {
    let server = Listener::start().unwrap();
    let keyed = server.mount(
        Mock::tool("t")
            .when(arg("n", 1))
            .respond(Reply::text("gone")),
    );
    let keyed = std::sync::Mutex::new(Some(keyed));
    let unmounting = Mock::tool("t").priority(1).when_fn(move |_| {
        keyed
            .lock()
            .unwrap()
            .take()
            .is_some_and(|mock| mock.unmount().is_err())
    });
    server.mount(unmounting.respond(Reply::text("never")));
    server.mount(Mock::tool("t").respond(Reply::text("other")));

    let client = Client::connect(server.url()).await.unwrap();
    assert_eq!(said(&client, "t", json!({ "n": 1 })).await, "other");
}

#[tokio::test]
async fn arguments_that_differ_only_at_their_far_end_find_their_own_mocks() {
    let long = |last: u8| json!({ "list": [vec![0; 5000], vec![last]] });
    let deep = |last: u8| (0..20).fold(json!(last), |inner, _| json!({ "in": inner }));
    let cases = [long(1), long(2), deep(1), deep(2)];
    let server = Listener::start().unwrap();
    for (number, arguments) in cases.iter().enumerate() {
        let reply = Reply::text(number.to_string());
        server.mount(Mock::tool("t").when(args(arguments.clone())).respond(reply));
    }

    let client = Client::connect(server.url()).await.unwrap();
    for (number, arguments) in cases.into_iter().enumerate() {
        assert_eq!(said(&client, "t", arguments).await, number.to_string());
    }
}
