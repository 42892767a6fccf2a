//! A host's own pages beside MCP.

use mcp_testkit_client::Client;
use mcp_testkit_listener::{
    Bytes, Listener,
    http::{Response, request::Parts},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

async fn post(server: &Listener, path: &str, host: &str) -> String {
    let mut stream = TcpStream::connect(server.address()).await.unwrap();
    let request = format!(
        "POST {path} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\ncontent-length: 2\r\n\r\nhi"
    );
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    response
}

#[tokio::test]
async fn the_longest_prefix_serves_a_path_and_mcp_comes_first() {
    let server = Listener::start().unwrap();
    server.route("/", |_: &Parts, _| Response::new(Bytes::from("root")));
    server.route("/echo/", |_: &Parts, body| Response::new(body));

    for (path, ending) in [("/echo", "hi"), ("/echo/a?b", "hi"), ("/echoes", "root")] {
        assert!(
            post(&server, path, "localhost").await.ends_with(ending),
            "{path}"
        );
    }
    assert!(
        post(&server, "/echo", "evil.example")
            .await
            .starts_with("HTTP/1.1 403")
    );
    Client::connect(server.url()).await.unwrap();
}

#[tokio::test]
async fn a_route_that_panics_fails_verification() {
    let server = Listener::start().unwrap();
    server.route("/a", |_: &Parts, _| -> Response<Bytes> { panic!("oops") });
    assert!(
        post(&server, "/a", "localhost")
            .await
            .starts_with("HTTP/1.1 500")
    );
    assert!(
        server
            .verify()
            .unwrap_err()
            .to_string()
            .contains("the route panicked")
    );
}
