//! Telling a timeout that tokio's paused clock has caused from a real one.

use std::time::Duration;

/// How far tokio's clock must be ahead of the real one to count as paused.
const MIN_LEAD: Duration = Duration::from_millis(5);

/// What to add to the message of a timeout. It is empty unless tokio's clock has jumped ahead.
pub fn paused_clock_advice() -> &'static str {
    let tokio_now = tokio::time::Instant::now().into_std();
    if tokio_now.saturating_duration_since(std::time::Instant::now()) < MIN_LEAD {
        return "";
    }
    "\nTokio's clock is paused, and does not wait for a socket, a process or another thread; if \
     the peer is behind one, connect in memory with `Listener::start_local()` and \
     `connect_stream(server.connect())`, or with `Target::in_process`."
}

/// `time` as RFC 3339 writes it, to the millisecond.
pub fn timestamp(time: std::time::SystemTime) -> String {
    humantime::format_rfc3339_millis(time.max(std::time::UNIX_EPOCH)).to_string()
}
