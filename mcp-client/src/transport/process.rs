//! A server's process, with all the processes that it starts.

use std::{
    future::poll_fn,
    io,
    process::{ExitStatus, Stdio},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    task::Poll,
    thread,
    time::Duration,
};

use mcp_testkit_core::Masker;
use parking_lot::Mutex;
use process_wrap::tokio::ChildWrapper;
use tokio::{
    process::{ChildStderr, ChildStdin, ChildStdout},
    time::timeout,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::stderr::Stderr;
use crate::{error::Error, target::Command};

/// How long a server gets to exit: after its input closes, and again after it is asked to.
const GRACE: Duration = Duration::from_secs(1);
/// How often a killed child is asked whether it has exited, and how many times at most.
const REAP_INTERVAL: Duration = Duration::from_millis(1);
const MAX_REAP_POLLS: usize = 1000;

/// A child process that leads a group of its own, so that its descendants can be killed with it.
pub(super) struct Process {
    /// The command, as errors show it.
    pub(super) name: String,
    /// This is taken out when the group is killed, as the group's id may then be used again.
    child: Mutex<Option<Box<dyn ChildWrapper>>>,
    /// This is set only if the child exited before we killed it.
    pub(super) status: OnceLock<ExitStatus>,
    /// Cancelled once the group has been killed and the child reaped.
    exited: CancellationToken,
    pub(super) outlived_input: AtomicBool,
    pub(super) stderr: Stderr,
}

impl Process {
    pub(super) fn spawn(
        command: &Command,
        masker: Masker,
    ) -> Result<(Arc<Self>, ChildStdin, ChildStdout), Error> {
        let mut child = command
            .spawn_tree(Stdio::piped())
            .map_err(|error| cannot_start(command, error))?;
        let not_piped = || Error::broken("the server's standard streams are not piped");
        let stdin = child.stdin().take().ok_or_else(not_piped)?;
        let stdout = child.stdout().take().ok_or_else(not_piped)?;
        let stderr = child.stderr().take().ok_or_else(not_piped)?;
        let process = Arc::new(Self::new(format!("{command:?}"), child, masker));
        tokio::spawn(process.clone().watch(stderr));
        Ok((process, stdin, stdout))
    }

    fn new(name: String, child: Box<dyn ChildWrapper>, masker: Masker) -> Self {
        Self {
            name,
            child: Mutex::new(Some(child)),
            status: OnceLock::new(),
            exited: CancellationToken::new(),
            outlived_input: AtomicBool::new(false),
            stderr: Stderr::new(masker),
        }
    }

    /// Reads standard error while the child lives, and kills the group when the child exits.
    async fn watch(self: Arc<Self>, stderr: ChildStderr) {
        let supervise = async {
            if let Some(Some(status)) = self.exited.run_until_cancelled(self.wait()).await {
                _ = self.status.set(status);
            }
            self.kill();
            // A descendant that has left the group may hold standard error open for ever.
            _ = timeout(GRACE, self.stderr.ended.cancelled()).await;
        };
        let drain = async {
            self.stderr.drain(stderr).await;
            std::future::pending().await
        };
        tokio::select! {
            () = supervise => {}
            () = drain => {}
        }
    }

    /// Waits for the child itself, not for its group. The lock is held only during each poll.
    async fn wait(&self) -> Option<ExitStatus> {
        poll_fn(|cx| match &mut *self.child.lock() {
            Some(child) => child.inner_mut().wait().as_mut().poll(cx).map(Result::ok),
            None => Poll::Ready(None),
        })
        .await
    }

    pub(super) async fn exited(&self) {
        self.exited.cancelled().await;
    }

    /// Ends a server whose input has been closed: waits, asks it to terminate, waits, and kills it.
    pub(super) async fn stop(&self) {
        if timeout(GRACE, self.exited()).await.is_ok() {
            return;
        }
        self.outlived_input.store(true, Ordering::Release);
        #[cfg(unix)]
        if let Some(child) = &*self.child.lock() {
            const SIGTERM: i32 = 15;
            _ = child.signal(SIGTERM);
        }
        _ = timeout(GRACE, self.exited()).await;
        self.kill();
        self.exited().await;
    }

    /// Kills the whole group. It does not wait, since it runs in `drop`, often on the runtime.
    pub(super) fn kill(&self) {
        let Some(mut child) = self.child.lock().take() else {
            return;
        };
        _ = child.start_kill();
        let mark_exited = self.exited.clone().drop_guard();
        if is_running(&mut *child) {
            // A thread, since the runtime may be about to end. If none can be started, the closure
            // is dropped, and tokio reaps the child when it can.
            let reaper = thread::Builder::new().name("mcp-testkit-reaper".to_owned());
            _ = reaper.spawn(move || reap(child, mark_exited));
        }
    }

    /// Its status and last output may come a moment after its standard output has ended.
    pub(super) async fn wait_for_last_output(&self) {
        let last_output = async { tokio::join!(self.exited(), self.stderr.ended.cancelled()) };
        _ = timeout(GRACE / 2, last_output).await;
    }

    /// The error that says why the server is gone.
    pub(super) async fn exit_error(&self) -> Error {
        self.wait_for_last_output().await;
        let name = &self.name;
        let status = self.status.get().copied();
        let mut message = match status {
            Some(status) => format!("the server {name} exited ({status})"),
            None => format!("the server {name} closed its standard streams"),
        };
        if let Some(last_lines) = self.stderr.describe() {
            message = format!("{message}; {last_lines}");
        }
        Error::exited(message, status)
    }
}

/// Reaps `child` if it has exited.
fn is_running(child: &mut dyn ChildWrapper) -> bool {
    matches!(child.inner_mut().try_wait(), Ok(None))
}

/// Blocks until the killed `child` has exited, so that it leaves no zombie.
fn reap(mut child: Box<dyn ChildWrapper>, _mark_exited: DropGuard) {
    for _ in 0..MAX_REAP_POLLS {
        thread::sleep(REAP_INTERVAL);
        if !is_running(&mut *child) {
            return;
        }
    }
}

fn cannot_start(command: &Command, error: io::Error) -> Error {
    let mut message = format!("cannot start {command:?}");
    if error.kind() == io::ErrorKind::NotFound {
        message = format!("{message} ({})", what_is_missing(command));
    }
    Error::transport(message, error).into_unsent()
}

/// The system says only "not found", whether it misses the program or the folder.
fn what_is_missing(command: &Command) -> String {
    if let Some(folder) = &command.folder
        && !folder.is_dir()
    {
        format!("its working folder {} does not exist", folder.display())
    } else if command.program.to_string_lossy().contains(' ') {
        "the program was not found; give its arguments apart from its name".to_owned()
    } else {
        "the program was not found; is it installed and on PATH?".to_owned()
    }
}

#[cfg(test)]
mod tests {
    use std::{
        sync::mpsc,
        thread::{self, ThreadId},
    };

    use super::*;

    /// A child that is slow to die. It reports each thread that asks whether it has exited.
    #[derive(Debug)]
    struct SlowChild {
        polls_left: usize,
        polled_by: mpsc::Sender<ThreadId>,
    }

    impl ChildWrapper for SlowChild {
        fn inner(&self) -> &dyn ChildWrapper {
            self
        }

        fn inner_mut(&mut self) -> &mut dyn ChildWrapper {
            self
        }

        fn into_inner(self: Box<Self>) -> Box<dyn ChildWrapper> {
            self
        }

        fn start_kill(&mut self) -> io::Result<()> {
            Ok(())
        }

        fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
            self.polled_by.send(thread::current().id()).unwrap();
            self.polls_left -= 1;
            if self.polls_left == 0 {
                return Ok(Some(ExitStatus::default()));
            }
            Ok(None)
        }
    }

    #[tokio::test]
    async fn killing_reaps_the_child_without_blocking_the_caller() {
        let (polled_by, polls) = mpsc::channel();
        let child = Box::new(SlowChild {
            polls_left: 5,
            polled_by,
        });
        let process = Process::new(String::new(), child, Masker::new());

        process.kill();
        process.exited().await;

        let threads: Vec<_> = polls.try_iter().collect();
        assert_eq!(threads.len(), 5);
        assert!(!threads[1..].contains(&thread::current().id()));
    }
}
