//! Mocks and faults in front of a real server.

use mcp_testkit_client::{Client, Revision};
use mcp_testkit_listener::{Fault, Mock, Reply, matchers::arg, model::Tool};
use mcp_testkit_sandbox::{fixtures, recording::Proxy};
use serde_json::json;

use super::{call, serve};

#[tokio::test]
async fn the_real_server_gets_only_the_calls_that_no_mock_answers() {
    let real = serve(fixtures::tools());
    let proxy = Proxy::start(real.url()).await.unwrap();
    proxy.mount(
        Mock::tool("echo")
            .when(arg("message", "a"))
            .respond(Reply::text("mocked")),
    );

    assert_eq!(
        call(&proxy, "echo", json!({ "message": "a" })).await,
        "mocked"
    );
    assert_eq!(call(&proxy, "echo", json!({ "message": "b" })).await, "b");
    assert_eq!(real.journal().exchanges_of("tools/call").len(), 1);
}

#[tokio::test]
async fn a_fault_strikes_before_or_after_the_real_server_has_worked() {
    for revision in [Revision::LATEST_HANDSHAKE, Revision::LATEST] {
        let real = serve(Mock::tool("pay").respond(Reply::text("paid")));
        let proxy = Proxy::start(real.url()).await.unwrap();
        proxy.mount(Mock::tool("pay").up_to(1).respond(Fault::reset()));
        proxy.mount(
            Mock::tool("pay")
                .up_to(1)
                .respond(Fault::reset().after_responder()),
        );
        let client = Client::builder()
            .revision(revision)
            .connect(proxy.url())
            .await
            .unwrap();

        for (is_ok, payments) in [(false, 0), (false, 1), (true, 2)] {
            assert_eq!(client.call_tool("pay", ()).await.is_ok(), is_ok);
            assert_eq!(real.journal().exchanges_of("tools/call").len(), payments);
        }
    }
}

#[tokio::test]
async fn the_lists_have_the_real_entries_and_those_of_the_mocks() {
    let real = serve(fixtures::tools());
    let proxy = Proxy::start(real.url()).await.unwrap();
    proxy.mount(Mock::tool("echo"));
    proxy.mount(Mock::tool(Tool::new("sum").with_description("changed")));
    proxy.mount(Mock::tool("new"));

    let tools = Client::connect(proxy.url())
        .await
        .unwrap()
        .list_tools()
        .await
        .unwrap();
    let real_tools = Client::connect(real.url())
        .await
        .unwrap()
        .list_tools()
        .await
        .unwrap();
    assert_eq!(
        Vec::from_iter(tools.iter().map(Tool::name)),
        ["echo", "sum", "new"]
    );
    assert_eq!(tools[0], real_tools[0]);
    assert_eq!(tools[1].description(), Some("changed"));
}

#[tokio::test]
async fn a_real_server_that_is_down_is_named_as_the_cause() {
    let real = serve(fixtures::tools());
    let proxy = Proxy::start(real.url()).await.unwrap();
    real.stop();
    let said = call(&proxy, "echo", json!({ "message": "a" })).await;
    assert!(
        said.contains("The proxy got no answer from the real server"),
        "{said}"
    );
    assert!(proxy.has_lost_call());

    real.restart().unwrap();
    assert_eq!(call(&proxy, "echo", json!({ "message": "a" })).await, "a");
}

#[tokio::test]
async fn the_mocks_add_their_capabilities_to_the_real_ones() {
    let real = serve(fixtures::tools());
    let proxy = Proxy::start(real.url()).await.unwrap();
    proxy.mount(Mock::prompt("greet").respond(Reply::text("hi")));
    let declared = Client::connect(proxy.url())
        .await
        .unwrap()
        .server_capabilities();
    assert!(declared.has("tools") && declared.has("prompts") && !declared.has("resources"));
}
