//! Stdio: one message a line, to a child process or over any byte stream.

use std::{io, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream;
use http::HeaderMap;
use mcp_testkit_core::{Limits, Masker, TransportKind, wire::LineDecoder};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
};
use tokio_util::sync::CancellationToken;

use super::{Transport, incoming::Incoming, process::Process, server_process::ServerProcess};
use crate::{error::Error, target::Command};

/// How long the server's output is still read once it has exited or closed its input. A descendant
/// may hold the pipe open, so its end may never come.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(250);
/// How long closing our end of the stream may take.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(250);
/// How much of a line that is too long is skipped, in the hope that messages follow it.
const MAX_SKIPPED_BYTES: usize = 64 << 20;
const MAX_QUEUED_LINES: usize = 64;
const READ_BUFFER_BYTES: usize = 16 * 1024;

/// The transport of stdio.
pub(crate) struct Lines {
    /// A task does the writing, so that a dropped call cannot leave half a line.
    queue: mpsc::Sender<Bytes>,
    /// It is here until the client asks for the stream.
    reader: Mutex<Option<Reader>>,
    /// Cancelled to make the writing task close the server's input.
    closing: CancellationToken,
    process: Option<Arc<Process>>,
}

impl Lines {
    /// Starts `command` as the server.
    pub(crate) fn spawn(command: &Command, limits: &Limits, masker: Masker) -> Result<Self, Error> {
        let (process, stdin, stdout) = Process::spawn(command, masker)?;
        Ok(Self::new(stdout, stdin, limits, Some(process)))
    }

    /// Talks to a server at the other end of `stream`.
    pub(crate) fn over(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        limits: &Limits,
    ) -> Self {
        let (from_server, to_server) = tokio::io::split(stream);
        Self::new(from_server, to_server, limits, None)
    }

    fn new(
        from_server: impl AsyncRead + Send + Unpin + 'static,
        to_server: impl AsyncWrite + Send + Unpin + 'static,
        limits: &Limits,
        process: Option<Arc<Process>>,
    ) -> Self {
        let (queue, queued) = mpsc::channel(MAX_QUEUED_LINES);
        let closing = CancellationToken::new();
        let write_failed = CancellationToken::new();
        let writer = Writer { to_server, queued };
        tokio::spawn(writer.run(closing.clone(), write_failed.clone()));
        let reader = Reader {
            from_server: Box::new(from_server),
            decoder: LineDecoder::new(limits),
            buffer: vec![0; READ_BUFFER_BYTES],
            line_bytes: 0,
            max_line_bytes: limits.message_bytes().saturating_add(MAX_SKIPPED_BYTES),
            has_ended: false,
            write_failed,
            process: process.clone(),
        };
        Self {
            queue,
            reader: Mutex::new(Some(reader)),
            closing,
            process,
        }
    }
}

#[async_trait]
impl Transport for Lines {
    async fn exchange(&self, message: Bytes, _: &HeaderMap) -> Result<Incoming, Error> {
        let line = [&message[..], b"\n"].concat();
        match self.queue.send(line.into()).await {
            Ok(()) => Ok(Incoming::empty()),
            Err(_) => Err(why_gone(self.process.as_deref()).await),
        }
    }

    async fn listen(&self, _: &HeaderMap) -> Result<Option<Incoming>, Error> {
        let Some(reader) = self.reader.lock().take() else {
            return Ok(None);
        };
        let lines = stream::unfold(reader, |mut reader| async {
            let line = reader.next_line().await;
            Some((line, reader))
        });
        Ok(Some(Incoming::stream(lines)))
    }

    async fn close(&self, _: &HeaderMap) {
        self.closing.cancel();
        if let Some(process) = &self.process {
            process.stop().await;
        }
    }

    fn kind(&self) -> TransportKind {
        TransportKind::Stdio
    }

    fn abort(&self) {
        self.closing.cancel();
        if let Some(process) = &self.process {
            process.kill();
        }
    }

    fn process(&self) -> Option<ServerProcess> {
        self.process.clone().map(ServerProcess)
    }

    fn diagnosis(&self) -> Option<String> {
        self.process.as_ref()?.stderr.describe()
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        self.abort();
    }
}

/// Writes the queued lines to the server.
struct Writer<W> {
    to_server: W,
    queued: mpsc::Receiver<Bytes>,
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    async fn run(mut self, closing: CancellationToken, write_failed: CancellationToken) {
        // Biased, so that what is queued goes out first if the server is reading.
        let written = tokio::select! {
            biased;
            written = self.write_queued() => written,
            () = closing.cancelled() => Ok(()),
        };
        if written.is_err() {
            write_failed.cancel();
        }
        _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, self.to_server.shutdown()).await;
    }

    async fn write_queued(&mut self) -> io::Result<()> {
        while let Some(line) = self.queued.recv().await {
            self.to_server.write_all(&line).await?;
            self.to_server.flush().await?;
        }
        Ok(())
    }
}

/// Reads the server's lines.
struct Reader {
    from_server: Box<dyn AsyncRead + Send + Unpin>,
    decoder: LineDecoder,
    buffer: Vec<u8>,
    /// About how long the current line has become.
    line_bytes: usize,
    /// A line that is longer than this counts as endless.
    max_line_bytes: usize,
    has_ended: bool,
    /// Cancelled once no request can reach the server any more.
    write_failed: CancellationToken,
    process: Option<Arc<Process>>,
}

impl Reader {
    /// The end of the stream is an error, which says why the server is gone.
    async fn next_line(&mut self) -> Result<Bytes, Error> {
        loop {
            if let Some(line) = self.decoder.next_line()? {
                return Ok(line);
            }
            if self.has_ended {
                return Err(why_gone(self.process.as_deref()).await);
            }
            let length = self.fill_buffer().await;
            let chunk = &self.buffer[..length];
            if chunk.contains(&b'\n') {
                self.line_bytes = 0;
            } else {
                self.line_bytes += length;
            }
            if self.line_bytes > self.max_line_bytes {
                return Err(Error::broken(
                    "the server's line has no end: it is 64 MiB past the `message_bytes` limit",
                ));
            }
            self.decoder.push(chunk);
            if length == 0 {
                self.decoder.finish();
                self.has_ended = true;
            }
        }
    }

    /// Gives the number of bytes read, which is 0 once no more are to be expected.
    async fn fill_buffer(&mut self) -> usize {
        let server_gone = async {
            if let Some(process) = &self.process {
                self.write_failed
                    .run_until_cancelled(process.exited())
                    .await;
            } else {
                self.write_failed.cancelled().await;
            }
            tokio::time::sleep(LAST_OUTPUT_WAIT).await;
        };
        tokio::select! {
            biased;
            read = self.from_server.read(&mut self.buffer) => read.unwrap_or(0),
            () = server_gone => 0,
        }
    }
}

async fn why_gone(process: Option<&Process>) -> Error {
    match process {
        Some(process) => process.exit_error().await,
        None => Error::broken("the server closed the connection"),
    }
}
