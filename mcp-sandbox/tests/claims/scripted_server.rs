//! An HTTP server in memory, for responses that a listener would not give.

use std::{io, sync::Arc};

use mcp_testkit_client::{Connector, Io, Revision, async_trait};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

use crate::support::MIB;

pub(crate) struct Request {
    /// The method and the path, as in `GET /mcp`.
    pub(crate) route: String,
    /// The body, or null if it is not JSON.
    pub(crate) message: Value,
}

pub(crate) enum Response {
    /// The server writes this text and closes the connection.
    Closed(String),
    /// The server writes this text and keeps the connection open.
    Held(String),
}

/// The head of a response whose body lasts until the connection closes.
pub(crate) fn head(status: u16, headers: &str) -> String {
    format!("HTTP/1.1 {status} Status\r\nconnection: close\r\n{headers}\r\n")
}

/// What a correct server of the handshake era answers.
pub(crate) fn usual_response(request: &Request) -> Response {
    let Some(id) = request.message.get("id") else {
        return Response::Closed(head(202, "content-length: 0\r\n"));
    };
    let mut result = json!({});
    if request.message["method"] == "initialize" {
        result = json!({
            "protocolVersion": Revision::LATEST_HANDSHAKE.as_str(),
            "capabilities": {},
            "serverInfo": { "name": "scripted", "version": "1" },
        });
    }
    let head = head(
        200,
        "content-type: application/json\r\nmcp-session-id: 1\r\n",
    );
    let body = json!({ "jsonrpc": "2.0", "id": id, "result": result });
    Response::Closed(format!("{head}{body}"))
}

/// A connector that answers the one request of each connection as its script says.
pub(crate) struct ScriptedServer(Arc<dyn Fn(&Request) -> Response + Send + Sync>);

impl ScriptedServer {
    pub(crate) fn new(script: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self(Arc::new(script))
    }
}

#[async_trait]
impl Connector for ScriptedServer {
    async fn connect(&self, _host: &str, _port: u16) -> io::Result<Box<dyn Io>> {
        let (client_end, server_end) = tokio::io::duplex(MIB);
        let script = self.0.clone();
        tokio::spawn(async move {
            let mut stream = BufReader::new(server_end);
            match script(&read_request(&mut stream).await?) {
                Response::Closed(text) => stream.write_all(text.as_bytes()).await,
                Response::Held(text) => {
                    stream.write_all(text.as_bytes()).await?;
                    std::future::pending().await
                }
            }
        });
        Ok(Box::new(client_end))
    }
}

pub(crate) async fn read_request(stream: &mut BufReader<DuplexStream>) -> io::Result<Request> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |digits| digits.parse().unwrap())];
    stream.read_exact(&mut body).await?;
    Ok(Request {
        route: head.split_once(" HTTP/").unwrap().0.to_owned(),
        message: serde_json::from_slice(&body).unwrap_or_default(),
    })
}
