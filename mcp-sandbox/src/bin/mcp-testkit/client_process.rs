//! Runs the user's client as a process, once for each case of `check-client`.

use std::{
    ffi::OsString,
    io,
    net::Ipv4Addr,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use mcp_testkit_client::{Command, Masker, Target, text};
use mcp_testkit_listener::{
    Endpoint, Listener, async_trait,
    sweep::{RunEnd, SweptClient},
};
use process_wrap::tokio::ChildWrapper;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    net::TcpListener,
    task::JoinSet,
};

use crate::bridge::RAW_SCHEME;

/// How much of the end of each output is kept, and how many lines of it a failure shows.
const MAX_OUTPUT_BYTES: usize = 256 << 10;
const SHOWN_LINES: usize = 8;
const SHOWN_LINE_CHARS: usize = 300;
/// A descendant that has left the process group may hold the output open for ever.
const LAST_OUTPUT_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct ClientProcess<'a> {
    pub(crate) command: &'a [OsString],
    /// The words of a `check-client` that sweeps as this one does, up to its `--`.
    pub(crate) own_words: &'a [String],
    /// Whether the client starts a bridge, which is then given a socket that is framed as stdio is.
    pub(crate) is_bridged: bool,
}

#[async_trait]
impl SweptClient for ClientProcess<'_> {
    fn command_for(&self, case: Option<&str>) -> Option<String> {
        let mut words = self.own_words.to_vec();
        if let Some(case) = case {
            words.extend(["--case".to_owned(), case.to_owned()]);
        }
        words.push("--".to_owned());
        let masker = self.masker();
        words.extend(
            self.command
                .iter()
                .map(|word| masker.mask(&word.to_string_lossy())),
        );
        Some(shell_words::join(words))
    }

    async fn run(&self, server: &Listener) -> RunEnd {
        let ended = match self.is_bridged {
            true => self.run_bridged(server).await,
            false => self.run_against(&server.url(), &server.sse_url()).await,
        };
        ended.unwrap_or_else(|error| {
            RunEnd::NotStarted(format!("cannot start {:?}: {error}", self.described()))
        })
    }
}

impl ClientProcess<'_> {
    fn described(&self) -> Command {
        Command::new(&self.command[0]).args(&self.command[1..])
    }

    fn masker(&self) -> Masker {
        let mut masker = Target::from(self.described()).masker();
        // The client inherits our environment, and may print a key from it when it fails.
        for (name, value) in std::env::vars_os() {
            masker = masker.with_named(&name.to_string_lossy(), &value.to_string_lossy());
        }
        masker
    }

    async fn run_bridged(&self, server: &Listener) -> io::Result<RunEnd> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("{RAW_SCHEME}{}", socket.local_addr()?);
        let ended = tokio::select! {
            ended = self.run_against(&url, &url) => ended?,
            error = serve_bridges(socket, server.endpoint()) => return Err(error),
        };
        Ok(match ended {
            RunEnd::Succeeded(output) => RunEnd::Succeeded(output.replace(&url, "SERVER")),
            other => other,
        })
    }

    async fn run_against(&self, url: &str, sse_url: &str) -> io::Result<RunEnd> {
        let mut group = self.spawn(url, sse_url)?;
        let (stdout, stderr) = (group.0.stdout().take(), group.0.stderr().take());
        let (mut output, mut log) = (Vec::new(), Vec::new());
        let status = {
            let reading =
                async { tokio::join!(read_end(stdout, &mut output), read_end(stderr, &mut log)) };
            let mut reading = std::pin::pin!(reading);
            // This waits for the client itself, and not for all of its group.
            tokio::select! {
                _ = &mut reading => group.0.inner_mut().wait().await?,
                status = group.0.inner_mut().wait() => {
                    drop(group);
                    _ = tokio::time::timeout(LAST_OUTPUT_TIMEOUT, reading).await;
                    status?
                }
            }
        };
        let masker = self.masker();
        let text = |bytes: &[u8]| masker.mask(&String::from_utf8_lossy(bytes));
        Ok(describe_end(status, text(&output), &text(&log)))
    }

    fn spawn(&self, url: &str, sse_url: &str) -> io::Result<KilledOnDrop> {
        let fill = |word: &OsString| match word.to_str() {
            Some(word) => word
                .replace("{url}", url)
                .replace("{sse_url}", sse_url)
                .into(),
            None => word.clone(),
        };
        let command = Command::new(&self.command[0])
            .args(self.command[1..].iter().map(fill))
            .env("MCP_URL", url)
            .env("MCP_SSE_URL", sse_url);
        Ok(KilledOnDrop(command.spawn_tree(Stdio::null())?))
    }
}

/// A process with all of its group.
struct KilledOnDrop(Box<dyn ChildWrapper>);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        _ = self.0.start_kill();
    }
}

/// Serves each bridge that connects. Dropping the future ends them.
async fn serve_bridges(socket: TcpListener, endpoint: Endpoint) -> io::Error {
    let mut bridges = JoinSet::new();
    loop {
        let stream = match socket.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => return error,
        };
        _ = stream.set_nodelay(true);
        let endpoint = endpoint.clone();
        bridges.spawn(async move { endpoint.serve_bridge(stream).await });
    }
}

/// Reads all of `stream`, and keeps its end.
async fn read_end(stream: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let Some(mut stream) = stream else {
        return;
    };
    let mut buffer = vec![0; 16 * 1024];
    while let Ok(length @ 1..) = stream.read(&mut buffer).await {
        kept.extend_from_slice(&buffer[..length]);
        // Cutting at fixed places keeps the same output the same, however it was read.
        if kept.len() > 2 * MAX_OUTPUT_BYTES {
            kept.drain(..MAX_OUTPUT_BYTES);
        }
    }
}

fn describe_end(status: ExitStatus, output: String, log: &str) -> RunEnd {
    if status.success() {
        return RunEnd::Succeeded(output);
    }
    let said = if log.trim().is_empty() { &output } else { log };
    let lines: Vec<_> = said
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| text::prefix(line, SHOWN_LINE_CHARS))
        .collect();
    let last_lines = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
    let why = |what: String| format!("{what}\n{last_lines}").trim_end().to_owned();
    match status.code() {
        None => RunEnd::Crashed(why(format!("died ({status})"))),
        Some(code) if is_crash(code, log) => {
            RunEnd::Crashed(why(format!("crashed with status {code}")))
        }
        Some(code) => RunEnd::Failed(why(format!("exited with status {code}"))),
    }
}

fn is_crash(code: i32, log: &str) -> bool {
    match code {
        // These are the panics of Rust and of Go.
        101 => log.contains("panicked at"),
        2 => log.contains("\ngoroutine "),
        // A shell or a launcher reports SIGILL, SIGABRT, SIGBUS, SIGFPE and SIGSEGV so.
        132 | 134..=136 | 139 => true,
        // Windows ends a process with the code of its exception: an abort, a breakpoint or an error.
        _ => matches!(
            code.cast_unsigned(),
            0x4000_0015 | 0x8000_0003 | 0xC000_0000..=0xCFFF_FFFF
        ),
    }
}
