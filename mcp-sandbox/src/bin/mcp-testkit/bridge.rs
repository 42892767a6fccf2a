//! `mcp-testkit bridge`: puts stdio in front of a listener.

use std::{io, net::SocketAddr};

use clap::Args;
use mcp_testkit_listener::BRIDGED_STDERR_BYTE;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{failure::Failure, target::HttpFlags};

/// The header by which `check-client` learns that its client speaks stdio, through a bridge.
pub(crate) const BRIDGE_HEADER: &str = "mcp-testkit-bridge";

/// The scheme of the URL that `check-client` then gives to it. The bridge only copies bytes there,
/// so that the faults of stdio reach the client as they are.
pub(crate) const RAW_SCHEME: &str = "tcp://";

#[derive(Args)]
pub(crate) struct Bridge {
    /// The listener's Streamable HTTP URL, such as `http://127.0.0.1:8080/mcp`
    url: String,
    #[command(flatten)]
    http: HttpFlags,
}

impl Bridge {
    pub(crate) async fn run(self) -> Result<(), Failure> {
        if let Some(Ok(address)) = self.url.strip_prefix(RAW_SCHEME).map(str::parse) {
            let copied = copy_bytes(address).await;
            return copied
                .map_err(|error| Failure::incomplete(format_args!("{}: {error}", self.url)));
        }
        let builder = self.http.builder()?.header(BRIDGE_HEADER, "stdio");
        builder
            .bridge(self.url, tokio::io::stdin(), tokio::io::stdout())
            .await?;
        Ok(())
    }
}

/// Joins the standard streams to a socket, until the listener closes that.
async fn copy_bytes(address: SocketAddr) -> io::Result<()> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    let (from_listener, mut to_listener) = socket.into_split();
    tokio::spawn(async move { tokio::io::copy(&mut tokio::io::stdin(), &mut to_listener).await });
    copy_output(from_listener).await
}

async fn copy_output(mut from_listener: impl AsyncRead + Unpin) -> io::Result<()> {
    let (mut stdout, mut stderr) = (tokio::io::stdout(), tokio::io::stderr());
    let is_for_stderr = |byte: &u8| *byte == BRIDGED_STDERR_BYTE;
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = from_listener.read(&mut buffer).await?;
        if length == 0 {
            return Ok(());
        }
        for run in buffer[..length].chunk_by(|a, b| is_for_stderr(a) == is_for_stderr(b)) {
            if is_for_stderr(&run[0]) {
                // A client that has closed our standard error still gets its answer.
                _ = stderr.write_all(&vec![b'.'; run.len()]).await;
                _ = stderr.flush().await;
            } else {
                stdout.write_all(run).await?;
                stdout.flush().await?;
            }
        }
    }
}
