//! Playing the steps that come before a response.

use bytes::Bytes;
use mcp_testkit_core::{TransportKind, method};
use tokio::io::AsyncReadExt;

use super::client_request::send_request;
use crate::{
    call::Call,
    output::{BRIDGED_STDERR_BYTE, Piece, ReplyChannel, Stderr, Style},
    reply::Step,
};

/// A flood through a bridge waits in memory. This much fills any pipe.
const MAX_BRIDGED_FLOOD_BYTES: usize = 4 << 20;

/// Plays the steps until they are through or the call is cancelled. The error says why one of them
/// cannot be played.
pub(super) async fn play(call: &Call, steps: &[Step], style: &Style) -> Result<(), &'static str> {
    let play_all = async {
        for step in steps {
            play_step(call, step, style).await?;
        }
        Ok(())
    };
    tokio::select! {
        biased;
        () = call.cancelled() => Ok(()),
        played = play_all => played,
    }
}

async fn play_step(call: &Call, step: &Step, style: &Style) -> Result<(), &'static str> {
    if let Some(why) = obstacle(call, step) {
        return Err(why);
    }
    let channel = call.reply_channel();
    match step {
        Step::Progress(progress) => call.report_progress(progress.clone(), style).await,
        Step::Log(message) => call.send_log(message.clone(), style).await,
        Step::Notify(change) => call.notify(change),
        Step::CompleteElicitation(url) => _ = call.sessions().complete_elicitation(url),
        Step::Delay { min, max } => tokio::time::sleep(call.shared().draw_delay(*min, *max)).await,
        Step::WaitAt(gate) => {
            gate.follow(call.shared().options.wait_timeout);
            gate.pass().await;
        }
        Step::Ping => {
            // The call goes on however the client answers.
            if let Ok(mut ping) = send_request(call, method::PING, None).await {
                _ = ping.answer().await;
            }
        }
        Step::StdoutNoise(line) => {
            channel.send_on_stream(Bytes::from(line.clone()), style);
        }
        Step::StderrFlood { bytes } => flood_stderr(channel, *bytes).await,
    }
    Ok(())
}

/// Why `step` cannot be played for this call, if it cannot.
pub(super) fn obstacle(call: &Call, step: &Step) -> Option<&'static str> {
    let channel = call.reply_channel();
    match step {
        Step::Ping | Step::StdoutNoise(_) | Step::StderrFlood { .. } if call.task().is_some() => {
            Some("a task has no stream for it; add the fault after `in_task`")
        }
        Step::Ping if call.handshake_session().is_none() => {
            Some("ping: it needs a session of the handshake era")
        }
        Step::StdoutNoise(_)
            if call.transport() != TransportKind::Stdio || channel.current_stream().is_none() =>
        {
            Some("stdout_noise: it needs stdio")
        }
        Step::StderrFlood { .. } if channel.stderr() == Stderr::Absent => {
            Some("stderr_flood: it needs the process's own stdio")
        }
        _ => None,
    }
}

async fn flood_stderr(channel: &ReplyChannel, bytes: usize) {
    if channel.stderr() == Stderr::Own {
        let mut flood = tokio::io::repeat(b'.').take(bytes as u64);
        // A client that has closed our standard error still gets its answer.
        _ = tokio::io::copy(&mut flood, &mut tokio::io::stderr()).await;
    } else if let Some(stream) = channel.current_stream() {
        let flood = vec![BRIDGED_STDERR_BYTE; bytes.min(MAX_BRIDGED_FLOOD_BYTES)];
        stream.push([Piece::Bytes(flood.into())]);
    }
}
