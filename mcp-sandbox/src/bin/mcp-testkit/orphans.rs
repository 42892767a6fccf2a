//! Ends the processes that a client has left behind outside its process group, on Linux.
//!
//! Some SDKs start a server in a session of its own. Windows ends those with the client's job.

/// Makes this process the parent of every descendant whose own parent dies. It gives the children
/// that the process has already, as a shell leaves it the reader of `> >(tee log)`.
#[cfg(target_os = "linux")]
pub(crate) fn adopt() -> Vec<i32> {
    _ = nix::sys::prctl::set_child_subreaper(true);
    children()
        .into_iter()
        .map(nix::unistd::Pid::as_raw)
        .collect()
}

/// Kills every child that is not `spared`. Their children then become ours, and go in the next round.
#[cfg(target_os = "linux")]
pub(crate) fn kill_all(spared: &[i32]) {
    use nix::sys::{
        signal::{Signal, kill},
        wait::waitpid,
    };

    const MAX_ROUNDS: usize = 100;
    for _ in 0..MAX_ROUNDS {
        let mut killed = children();
        killed.retain(|child| !spared.contains(&child.as_raw()));
        killed.retain(|child| kill(*child, Signal::SIGKILL).is_ok());
        if killed.is_empty() {
            return;
        }
        for child in killed {
            _ = waitpid(child, None);
        }
    }
}

#[cfg(target_os = "linux")]
fn children() -> Vec<nix::unistd::Pid> {
    let own_line = format!("\nPPid:\t{}\n", std::process::id());
    let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let child = |process: std::fs::DirEntry| {
        let id = process.file_name().to_str()?.parse().ok()?;
        let status = std::fs::read(process.path().join("status")).ok()?;
        String::from_utf8_lossy(&status)
            .contains(&own_line)
            .then(|| nix::unistd::Pid::from_raw(id))
    };
    processes.filter_map(child).collect()
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn adopt() -> Vec<i32> {
    Vec::new()
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn kill_all(_spared: &[i32]) {}
