//! Finding the faults that a call's transport or revision cannot act out.

use mcp_testkit_core::TransportKind;

use crate::{
    call::Call,
    output::Style,
    reply::{Framing, Replacement, WireFault},
};

/// How a problem of verification begins that is about such a fault.
pub(crate) const IMPOSSIBLE_FAULT: &str = "a fault cannot be acted out";

/// Whether the steps and faults of `reply` can be acted out, if nothing else is sent first.
#[cfg(feature = "sweep")]
pub(crate) fn can_act_out(call: &Call, reply: &crate::reply::Reply) -> bool {
    let can_play = |step| super::steps::obstacle(call, step).is_none();
    reply.steps.iter().all(can_play)
        && check(call, &reply.faults, &Style::of(&reply.faults)).is_ok()
}

/// Fails with the first of `faults` that cannot be acted out for this call, and the reason.
pub(super) fn check(call: &Call, faults: &[WireFault], style: &Style) -> Result<(), String> {
    for fault in faults {
        if let Some(why) = obstacle(call, fault) {
            return Err(format!("{}: {why}", fault.name()));
        }
    }
    let needs_stream =
        |fault: &WireFault| matches!(fault, WireFault::SendTwice | WireFault::Interrupt { .. });
    if style.has(Framing::Gzip) && (style.needs_stream() || faults.iter().any(needs_stream)) {
        return Err("gzip: it needs one JSON body, not a stream".to_owned());
    }
    Ok(())
}

fn obstacle(call: &Call, fault: &WireFault) -> Option<&'static str> {
    let works_in_batch = matches!(
        fault,
        WireFault::Tamper(_)
            | WireFault::Replace(Replacement::Hang | Replacement::EndlessProgress { .. })
    );
    if call.reply_channel().is_in_batch() && (!works_in_batch || call.is_notification()) {
        return Some("the call is part of a batch");
    }
    // These happen to the HTTP exchange, which a notification has too.
    let works_on_notification = fault.sets_status()
        || matches!(
            fault,
            WireFault::Replace(Replacement::Hang | Replacement::Reset)
        );
    if call.is_notification() && !works_on_notification {
        return Some("a notification has no response");
    }

    let is_http = call.transport() == TransportKind::Http;
    let has_session = call.handshake_session().is_some();
    match fault {
        WireFault::Replace(replacement) => replacement_obstacle(call, replacement),
        WireFault::Frame(framing) => framing_obstacle(call, *framing),
        // A call that has become a task has given such a fault to it.
        WireFault::Task(_) => Some("the call has not become a task"),
        WireFault::Interrupt { .. } if !has_session => Some("the call has no session"),
        WireFault::Interrupt { .. } if !is_http => Some("it needs Streamable HTTP"),
        WireFault::AnswerAfterCancel if is_http && !has_session => {
            Some("cancelling closes the stream that the answer would need")
        }
        _ => None,
    }
}

fn replacement_obstacle(call: &Call, replacement: &Replacement) -> Option<&'static str> {
    let channel = call.reply_channel();
    match replacement {
        Replacement::Status(_) | Replacement::ExpireSession
            if call.transport() == TransportKind::Stdio =>
        {
            Some("stdio has no HTTP status")
        }
        Replacement::Status(_) | Replacement::ExpireSession if !channel.can_set_status() => {
            Some("the HTTP status was already spent")
        }
        Replacement::ExpireSession if call.handshake_session().is_none() => {
            Some("the call has no session")
        }
        Replacement::Reset if !channel.has_socket() => {
            Some("the listener does not hold a TCP socket here")
        }
        _ => None,
    }
}

fn framing_obstacle(call: &Call, framing: Framing) -> Option<&'static str> {
    let transport = call.transport();
    match framing {
        Framing::Stream | Framing::KeepOpen | Framing::Charset | Framing::Gzip
            if transport != TransportKind::Http =>
        {
            Some("it needs Streamable HTTP")
        }
        Framing::Gzip if !call.reply_channel().can_set_status() => {
            Some("the HTTP headers were already sent")
        }
        Framing::SplitData | Framing::Comments | Framing::NoEventName | Framing::EmptyEvent
            if transport == TransportKind::Stdio =>
        {
            Some("stdio has no events")
        }
        _ => None,
    }
}
