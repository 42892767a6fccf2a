use std::{process::Stdio, time::Duration};

use mcp_testkit_listener::{Listener, OAuthServer};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    process::Command,
};

use crate::cli::support::{BIN, Finished, run};

#[tokio::test]
async fn call_signs_in_by_each_flow() {
    let server = Listener::builder()
        .oauth(&OAuthServer::new().with_client("robot", "s3cret"))
        .start()
        .unwrap();
    let url = server.url();
    let ping = ["call", "ping", "--url", &url, "--oauth"];
    assert_eq!(
        run(&[&ping[..], &["headless"]].concat()).await.stdout,
        "{}\n"
    );

    let as_client = [&ping[..], &["client-credentials", "--client-id", "robot"]].concat();
    run(&as_client)
        .await
        .assert_fails(2, "MCP_TESTKIT_CLIENT_SECRET");
    let finished: Finished = Command::new(BIN)
        .args(as_client)
        .env("MCP_TESTKIT_CLIENT_SECRET", "s3cret")
        .output()
        .await
        .unwrap()
        .into();
    assert_eq!(finished.stdout, "{}\n");

    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
        .to_string();
    let mut call = Command::new(BIN)
        .args(ping)
        .args(["browser", "--callback-port", &port])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut stderr = BufReader::new(call.stderr.take().unwrap()).lines();
    assert_eq!(
        stderr.next_line().await.unwrap().unwrap(),
        "To sign in, open:"
    );
    let browser = reqwest::Client::builder().no_proxy().build().unwrap();
    assert_eq!(
        browser
            .get(stderr.next_line().await.unwrap().unwrap())
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap(),
        "You can close this page."
    );
    assert_eq!(
        Finished::from(call.wait_with_output().await.unwrap()).stdout,
        "{}\n"
    );
}

#[tokio::test]
async fn a_key_that_cannot_be_used_names_the_cause() {
    let auth = OAuthServer::new().with_client("robot", "s3cret");
    let server = Listener::builder().oauth(&auth).start().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let (url, file) = (server.url(), folder.path().join("key.pem"));
    let sign_in = async |flow| {
        let key = file.to_str().unwrap();
        run(&[
            "call",
            "ping",
            "--url",
            &url,
            "--oauth",
            flow,
            "--client-id",
            "robot",
            "--client-key",
            key,
        ])
        .await
    };
    sign_in("client-credentials")
        .await
        .assert_fails(2, "cannot read");
    std::fs::write(&file, "a note").unwrap();
    sign_in("client-credentials")
        .await
        .assert_fails(2, "no PEM private key");
    sign_in("headless")
        .await
        .assert_fails(2, "needs --oauth client-credentials");
    // The mock knows this client only by its secret.
    std::fs::write(&file, rcgen::KeyPair::generate().unwrap().serialize_pem()).unwrap();
    sign_in("client-credentials")
        .await
        .assert_fails(3, "invalid_client");
}

/// A browser may open the connection for the callback first, and finish another one before it.
#[tokio::test]
async fn the_callback_is_seen_after_another_request() {
    let server = Listener::builder()
        .oauth(&OAuthServer::new())
        .verify_on_drop(false)
        .start()
        .unwrap();
    let address = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let mut call = Command::new(BIN)
        .args(["call", "ping", "--url", &server.url(), "--timeout", "5m"])
        .args([
            "--oauth",
            "browser",
            "--callback-port",
            &address.port().to_string(),
        ])
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut stderr = BufReader::new(call.stderr.take().unwrap()).lines();
    assert_eq!(
        stderr.next_line().await.unwrap().unwrap(),
        "To sign in, open:"
    );
    let sign_in_url = stderr.next_line().await.unwrap().unwrap();
    let browser = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none());
    let redirect = browser
        .build()
        .unwrap()
        .get(sign_in_url)
        .send()
        .await
        .unwrap();
    let callback_url = redirect.headers()["location"].to_str().unwrap();

    let callback = TcpStream::connect(address).await.unwrap();
    let icon = TcpStream::connect(address).await.unwrap();
    for (mut socket, target) in [(icon, "/favicon.ico"), (callback, callback_url)] {
        let request = format!("GET {target} HTTP/1.1\r\n\r\n");
        socket.write_all(request.as_bytes()).await.unwrap();
        socket.read_to_end(&mut Vec::new()).await.unwrap();
    }
    let ended = tokio::time::timeout(Duration::from_secs(20), call.wait()).await;
    assert!(
        ended
            .expect("the command sees the callback")
            .unwrap()
            .success()
    );
}
