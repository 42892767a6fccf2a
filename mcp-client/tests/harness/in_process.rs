//! A server that is a task of the test.

use std::io;

use mcp_testkit_client::{Client, Target};
use mcp_testkit_listener::Listener;
use tokio::sync::mpsc;

#[tokio::test]
async fn the_handle_of_a_running_server_lives_as_long_as_the_connection() {
    let (handle, mut dropped) = mpsc::channel::<()>(1);
    let handle = std::sync::Mutex::new(Some(handle));
    let target = Target::in_process(move |stream| {
        let endpoint = Listener::builder().endpoint();
        tokio::spawn(async move { endpoint.serve_stream(stream).await });
        std::future::ready(io::Result::Ok(handle.lock().unwrap().take()))
    });

    let client = Client::connect(target).await.unwrap();
    client.ping().await.unwrap();
    assert_eq!(dropped.sender_strong_count(), 1);
    drop(client);
    assert_eq!(dropped.recv().await, None);
}

#[tokio::test]
async fn the_server_s_own_failure_is_the_client_s_error() {
    let failing = Target::in_process(|stream| async move {
        drop(stream);
        tokio::task::yield_now().await;
        Err::<(), _>("no database")
    });
    let panicking =
        Target::in_process(|_| async { io::Result::Ok([0; 0].first().expect("a row")) });

    for (target, expected) in [
        (failing, "failed: no database"),
        (panicking, "panicked: a row"),
    ] {
        let error = Client::connect(target).await.unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("the server in this process {expected}")
        );
    }
}

#[tokio::test]
async fn a_panic_while_the_server_shuts_down_fails_the_test() {
    let target = Target::in_process(|stream| async {
        Listener::builder().endpoint().serve_stream(stream).await?;
        io::Result::Ok([0; 0].first().expect("a last row"))
    });
    let client = Client::connect(target).await.unwrap();
    client.verify().unwrap();

    client.close().await;
    let message = client.verify().unwrap_err().message();
    assert_eq!(message, "the server in this process panicked: a last row");
}
