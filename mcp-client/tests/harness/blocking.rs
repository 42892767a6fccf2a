//! The client and the listener in tests that are not async.

use std::time::Duration;

use mcp_testkit_client::{
    blocking::{Client, block_on},
    model::Change,
};
use mcp_testkit_listener::{
    Listener, Matcher, Mock, Reply,
    matchers::{arg, name},
};

#[test]
fn a_whole_test_needs_no_runtime() {
    let server = Listener::start().unwrap();
    let gate = server.gate();
    server.mount(Mock::tool("slow").respond(Reply::text("7").after_gate(&gate)));
    let client = Client::builder()
        .strict()
        .connect_blocking(server.url())
        .unwrap();

    let hasty = client.with_timeout(Duration::from_millis(20));
    assert!(hasty.call_tool("slow", ()).unwrap_err().is_timeout());
    let next = server.wait_for_next(name("slow").and(arg("n", 2)));
    let caller = client.clone();
    let call = std::thread::spawn(move || {
        caller.call_tool_as::<u8>("slow", serde_json::json!({ "n": 2 }))
    });
    server.block_on(next).unwrap();
    gate.release();
    assert_eq!(call.join().unwrap().unwrap(), 7);

    let mut changes = client.subscribe([Change::Tools]).unwrap();
    server
        .block_on(server.wait_for_subscriber(&Change::Tools))
        .unwrap();
    server.notify(&Change::Tools);
    assert_eq!(block_on(changes.recv()).unwrap(), Change::Tools);
    client.close();
    assert!(client.is_closed());
}
