//! Replacing mounted mocks, and taking single ones away.

use mcp_testkit_client::{Client, model::Change};
use mcp_testkit_listener::{Fixture, Listener, Mock, MocksFile, Reply};

#[tokio::test]
async fn replaced_mocks_keep_their_place_and_subscribers_hear_of_them() {
    let server = Listener::start().unwrap();
    let old = Mock::tool("t").respond(Reply::text("old")).expect(1);
    let old = server.mount(Fixture::from(old).with(Mock::resource("a://b")));
    server.mount(Mock::tool("t").respond(Reply::text("later")));
    let client = Client::connect(server.url()).await.unwrap();
    let wanted = [Change::Prompts, Change::Tools, Change::resource("a://b")];
    let mut changes = client.subscribe(wanted.clone()).await.unwrap();

    let new = server.replace(&old, Mock::tool("t").respond(Reply::text("new")));

    assert_eq!(
        [changes.recv().await.unwrap(), changes.recv().await.unwrap()],
        wanted[1..]
    );
    assert_eq!(client.call_tool("t", ()).await.unwrap().text(), "new");
    assert_eq!(
        (old.call_count(), new.call_count(), server.mocks().len()),
        (0, 1, 2)
    );
}

#[tokio::test]
async fn a_mock_that_is_taken_away_leaves_its_files_order() {
    let text = r#"{ "version": 1, "order": ["a", "b"],
        "mocks": [{ "tool": "a", "name": "a" }, { "tool": "b", "name": "b" }] }"#;
    let server = Listener::start().unwrap();
    let mounted = server.mount(MocksFile::parse("f", text).unwrap());
    server.mocks()[0].unmount().unwrap();

    assert_eq!(mounted.mocks()[0].name(), Some("b"));
    assert!(
        server
            .verify()
            .unwrap_err()
            .to_string()
            .contains(r#"never called: "b""#)
    );
    Client::connect(server.url())
        .await
        .unwrap()
        .call_tool("b", ())
        .await
        .unwrap();
    server.verify().unwrap();
}
