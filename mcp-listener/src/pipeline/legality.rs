//! Which faults the specification allows.

use mcp_testkit_core::{Revision, TransportKind};

use crate::{
    call::Call,
    reply::{Fault, Framing, Reply, Step, Tampering, WireFault},
};

/// The specification bounds no message, but a client may. This much is within any usual bound.
const MAX_ORDINARY_BYTES: usize = 1 << 20;

impl Fault {
    /// Whether this is a way of answering `call` that the specification allows, so that a client
    /// must still get the answer. A fault that gives no answer, such as a status, is never one.
    ///
    /// ```
    /// use mcp_testkit_listener::{CallBuilder, Fault};
    ///
    /// let call = CallBuilder::tool("now").build();
    /// assert!(Fault::crlf().is_legal(&call));
    /// assert!(!Fault::gzip().is_legal(&call)); // this client has not asked for it
    /// ```
    pub fn is_legal(&self, call: &Call) -> bool {
        let reply = Reply::from(self.clone());
        reply.steps.iter().all(|step| is_legal_step(step, call))
            && reply
                .faults
                .iter()
                .all(|fault| is_legal_on_wire(fault, call))
    }
}

fn is_legal_step(step: &Step, call: &Call) -> bool {
    match step {
        Step::StdoutNoise(_) => false,
        Step::Ping => !call.revision().is_stateless(),
        _ => true,
    }
}

fn is_legal_on_wire(fault: &WireFault, call: &Call) -> bool {
    // Only this revision has a server open its stream with an empty event, and close it early.
    let has_polling =
        call.revision() == Revision::V2025_11_25 && call.transport() == TransportKind::Http;
    match fault {
        WireFault::Interrupt { .. } | WireFault::Frame(Framing::EmptyEvent) => has_polling,
        WireFault::Frame(Framing::Gzip) => accepts_gzip(call),
        WireFault::Frame(Framing::Cut(_)) => false,
        WireFault::Frame(_) => true,
        WireFault::Tamper(Tampering::Pad(bytes)) => *bytes <= MAX_ORDINARY_BYTES,
        WireFault::Tamper(Tampering::NextCursor(cursor)) => cursor.is_string(),
        WireFault::Tamper(_)
        | WireFault::Replace(_)
        | WireFault::AnswerAfterCancel
        | WireFault::SendTwice
        | WireFault::Task(_) => false,
    }
}

/// Whether `Accept-Encoding` names gzip, with a weight above 0.
fn accepts_gzip(call: &Call) -> bool {
    let accepted = call.header("accept-encoding").unwrap_or_default();
    accepted.split(',').any(|item| {
        let (coding, weight) = item.split_once(';').unwrap_or((item, "q=1"));
        let weight = weight.rsplit('=').next().unwrap_or_default().trim();
        coding.trim().eq_ignore_ascii_case("gzip") && weight.parse() != Ok(0.0)
    })
}
