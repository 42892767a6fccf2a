//! Catches Ctrl-C, requests to terminate, and the closing of the terminal.

use crate::failure::Failure;

/// Why the command is to end.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Signal {
    /// The user has pressed Ctrl-C.
    Interrupt,
    /// Something else ends it, such as a cancelled job or a closed terminal.
    Termination,
}

/// Gives a future that ends on any of the signals. They are caught from this call on.
pub(crate) fn interruption() -> Result<impl Future<Output = Signal>, Failure> {
    #[cfg(unix)]
    let (interrupt, terminate, hang_up) = {
        use tokio::signal::unix::{SignalKind, signal};
        let hang_up = if ignores_hang_up() {
            SignalKind::terminate()
        } else {
            SignalKind::hangup()
        };
        (
            signal(SignalKind::interrupt()),
            signal(SignalKind::terminate()),
            signal(hang_up),
        )
    };
    #[cfg(windows)]
    let (interrupt, terminate, hang_up) = {
        use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
        (ctrl_c(), ctrl_break(), ctrl_close())
    };
    let mut interrupt = interrupt.map_err(Failure::incomplete)?;
    let mut terminate = terminate.map_err(Failure::incomplete)?;
    let mut hang_up = hang_up.map_err(Failure::incomplete)?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => Signal::Interrupt,
            _ = terminate.recv() => Signal::Termination,
            _ = hang_up.recv() => Signal::Termination,
        }
    })
}

/// Whether the command runs under `nohup`, which catching the signal would undo.
#[cfg(target_os = "linux")]
fn ignores_hang_up() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    // The lowest bit of the mask stands for SIGHUP.
    ignored.is_some_and(|mask| u64::from_str_radix(mask.trim(), 16).is_ok_and(|mask| mask & 1 == 1))
}

/// Only Linux tells that without `unsafe`. But `nohup` leaves neither output on a terminal.
#[cfg(all(unix, not(target_os = "linux")))]
fn ignores_hang_up() -> bool {
    use std::io::{IsTerminal, stderr, stdout};

    !stdout().is_terminal() && !stderr().is_terminal()
}

/// Runs `work`, and drops it on a signal.
///
/// Dropping ends any server that the work started. Such a server is in a process group of its own,
/// so it does not get the signal.
pub(crate) async fn unless_interrupted(
    work: impl Future<Output = Result<(), Failure>>,
) -> Result<(), Failure> {
    let interrupted = interruption()?;
    tokio::select! {
        outcome = work => outcome,
        _ = interrupted => Err(Failure::incomplete("interrupted")),
    }
}
