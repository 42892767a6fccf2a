//! One message a line, over any byte stream.

use std::{future::poll_fn, io, pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::FutureExt;
use mcp_testkit_core::{TransportKind, wire::LineDecoder};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter};

use crate::{
    output::{Chunk, Outbox, OutboxReader, ReplyChannel, Stderr},
    pipeline::{self, Arrival, Engine},
    session::{EndOnDrop, Session, Stage},
};

/// How long calls may run on once the input has ended, as when requests are piped in.
const LAST_REPLIES_TIMEOUT: Duration = Duration::from_secs(1);
const READ_BUFFER_BYTES: usize = 16 * 1024;

/// Serves the process's standard input and output.
pub(crate) async fn serve_stdio(engine: Arc<Engine>) -> io::Result<()> {
    let mut connection = Connection::open(engine)?;
    connection.stderr = Stderr::Own;
    connection
        .serve(tokio::io::stdin(), tokio::io::stdout())
        .await
}

/// Serves one client over `stream`.
pub(crate) async fn serve_stream(
    engine: Arc<Engine>,
    stream: impl AsyncRead + AsyncWrite,
    stderr: Stderr,
) -> io::Result<()> {
    let (input, output) = tokio::io::split(stream);
    let mut connection = Connection::open(engine)?;
    connection.stderr = stderr;
    connection.serve(input, output).await
}

/// One client's connection, which is also its session.
struct Connection {
    engine: Arc<Engine>,
    session: Arc<Session>,
    outbox: Arc<Outbox>,
    stderr: Stderr,
}

impl Connection {
    fn open(engine: Arc<Engine>) -> io::Result<Self> {
        let session = engine
            .sessions
            .open(TransportKind::Stdio, None)
            .map_err(io::Error::other)?;
        let outbox = Outbox::new(&engine.shared.options.limits);
        session.add_stream(outbox.clone());
        Ok(Self {
            engine,
            session,
            outbox,
            stderr: Stderr::Absent,
        })
    }

    /// Serves until the input ends, a fault closes the output, or the endpoint stops.
    async fn serve(self, input: impl AsyncRead, output: impl AsyncWrite) -> io::Result<()> {
        let shared = &self.engine.shared;
        let _end_session = EndOnDrop {
            sessions: self.engine.sessions.clone(),
            session: self.session.clone(),
        };
        let mut writing = pin!(write(OutboxReader::new(self.outbox.clone(), None), output));
        tokio::select! {
            written = &mut writing => return written,
            read = self.read(input) => read?,
            () = shared.shutdown.cancelled() => {}
        }
        self.outbox.end();
        tokio::time::timeout(shared.options.stall_timeout, writing).await?
    }

    /// Serves each line of the input, and at its end waits a moment for the last replies.
    async fn read(&self, input: impl AsyncRead) -> io::Result<()> {
        let mut input = pin!(input);
        let mut decoder = LineDecoder::new(&self.engine.shared.options.limits);
        let mut buffer = vec![0; READ_BUFFER_BYTES];
        loop {
            let length = input.read(&mut buffer).await?;
            if length == 0 {
                break;
            }
            decoder.push(&buffer[..length]);
            self.receive_lines(&mut decoder).await;
        }
        decoder.finish();
        self.receive_lines(&mut decoder).await;
        _ = tokio::time::timeout(LAST_REPLIES_TIMEOUT, self.wait_for_running_calls()).await;
        Ok(())
    }

    async fn receive_lines(&self, decoder: &mut LineDecoder) {
        let engine = &self.engine;
        while let Some(line) = decoder.next_line().transpose() {
            // A client that does not read our output is not served any further.
            self.outbox.wait_for_room().await;
            let channel = ReplyChannel::for_line(&engine.shared, self.outbox.clone(), self.stderr);
            let arrival = Arrival::new(channel, Some(self.session.clone()));
            match line {
                Ok(line) => {
                    pipeline::receive(engine, arrival, line);
                }
                Err(limit) => {
                    pipeline::refuse_unreadable(engine, arrival, &Bytes::new(), &limit.into())
                }
            }
        }
    }

    async fn wait_for_running_calls(&self) {
        for control in self.session.running_requests() {
            if !self.engine.sessions.is_subscription(&control) {
                control.reached(Stage::Done).await;
            }
        }
    }
}

/// Writes until the stream ends or a fault cuts it.
async fn write(mut reader: OutboxReader, output: impl AsyncWrite) -> io::Result<()> {
    let mut output = pin!(BufWriter::new(output));
    loop {
        // Each write to standard output is a trip to another thread, so we flush only when idle.
        let chunk = match poll_fn(|cx| reader.poll_next(cx)).now_or_never() {
            Some(chunk) => chunk,
            None => {
                output.flush().await?;
                poll_fn(|cx| reader.poll_next(cx)).await
            }
        };
        let Some(Chunk::Data(bytes)) = chunk else {
            break;
        };
        output.write_all(&bytes).await?;
    }
    output.flush().await?;
    output.shutdown().await
}
