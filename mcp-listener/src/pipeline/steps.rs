//! Playing the steps that come before a response.

use bytes::Bytes;
use mcp_testkit_core::{TransportKind, method};
use tokio::io::AsyncReadExt;

use super::client_request::request_from_client;
use crate::{call::Call, output::Style, reply::Step};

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
    let channel = call.reply_channel();
    match step {
        Step::Progress(progress) => call.report_progress(progress.clone(), style).await,
        Step::Log(message) => call.send_log(message.clone(), style).await,
        Step::Notify(change) => call.notify(change),
        Step::Delay { min, max } => tokio::time::sleep(call.shared().draw_delay(*min, *max)).await,
        Step::WaitAt(gate) => {
            gate.follow(call.shared().options.wait_timeout);
            gate.pass().await;
        }
        Step::Ping => {
            if call.handshake_session().is_none() {
                return Err("ping: it needs a session of the handshake era");
            }
            // The call goes on however the client answers.
            _ = request_from_client(call, method::PING, None).await;
        }
        Step::StdoutNoise(line) => {
            if call.transport() != TransportKind::Stdio || channel.current_stream().is_none() {
                return Err("stdout_noise: it needs stdio");
            }
            channel.send_on_stream(Bytes::from(line.clone()), style);
        }
        Step::StderrFlood { bytes } => {
            if !channel.owns_stderr() {
                return Err("stderr_flood: it needs the process's own stdio");
            }
            let mut flood = tokio::io::repeat(b'.').take(*bytes as u64);
            // A client that has closed our standard error still gets its answer.
            _ = tokio::io::copy(&mut flood, &mut tokio::io::stderr()).await;
        }
    }
    Ok(())
}
