use std::process::Stdio;

use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

pub(crate) const BIN: &str = env!("CARGO_BIN_EXE_mcp-testkit");

/// The exit status and output of a run of the command.
#[derive(Debug)]
pub(crate) struct Finished {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Finished {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    pub(crate) fn assert_fails(&self, status: i32, cause: &str) {
        assert!(
            self.status == status && self.stderr.contains(cause),
            "{self:?}"
        );
    }
}

impl From<std::process::Output> for Finished {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

pub(crate) async fn run(arguments: &[&str]) -> Finished {
    Command::new(BIN)
        .args(arguments)
        .output()
        .await
        .unwrap()
        .into()
}

/// `mcp-testkit serve`, with the entry of the snippet that it printed.
pub(crate) struct ServerProcess {
    pub(crate) child: Child,
    pub(crate) entry: Value,
    #[cfg_attr(not(unix), expect(dead_code, reason = "its tests need signals"))]
    pub(crate) control: Value,
}

impl ServerProcess {
    pub(crate) async fn start(arguments: &[&str]) -> Self {
        Self::run(&[&["serve"], arguments].concat()).await
    }

    /// Any subcommand that serves.
    pub(crate) async fn run(arguments: &[&str]) -> Self {
        let mut child = Command::new(BIN)
            .args(arguments)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let line = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next_line()
            .await
            .unwrap()
            .unwrap();
        let mut line: Value = serde_json::from_str(&line).unwrap();
        Self {
            child,
            entry: line["mcpServers"]["mcp-testkit"].take(),
            control: line["control"].take(),
        }
    }

    pub(crate) fn url(&self) -> &str {
        self.entry["url"].as_str().unwrap()
    }

    #[cfg(unix)]
    pub(crate) async fn interrupt(self) -> Finished {
        interrupt(self.child).await
    }
}

/// Sends Ctrl-C's signal, and waits for the end.
#[cfg(unix)]
pub(crate) async fn interrupt(child: Child) -> Finished {
    send_signal(&child, "INT").await;
    child.wait_with_output().await.unwrap().into()
}

#[cfg(unix)]
pub(crate) async fn send_signal(child: &Child, name: &str) {
    let id = child.id().unwrap().to_string();
    let kill = Command::new("sh")
        .args(["-c", "kill -s \"$0\" \"$1\"", name, &id])
        .status();
    assert!(kill.await.unwrap().success());
}
