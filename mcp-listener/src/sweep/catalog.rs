//! The faults and quirks that a sweep tries.

use std::{net::SocketAddr, time::Duration};

use mcp_testkit_core::TransportKind;
use serde_json::Value;

use crate::{
    call::Call,
    pipeline::can_act_out,
    reply::{Fault, Framing, Quirk, Replacement, Reply, Step, Tampering, TaskFault, WireFault},
};

/// Long enough to be noticed, and far below any client's timeout.
const PAUSE: Duration = Duration::from_millis(100);

/// One fault of a sweep.
#[derive(Debug, Clone)]
pub(super) struct FaultRow {
    /// For a built-in one, this is its name in a mocks file wherever it has one.
    pub(super) name: String,
    pub(super) fault: Fault,
    /// Whether it strikes every page of a list, and so never lets the list end.
    pub(super) is_endless_list: bool,
}

/// The faults that keep a client waiting come first, so that the others run during that wait.
pub(super) fn faults() -> Vec<FaultRow> {
    let rows = [
        ("hang", Fault::hang()),
        ("endlessProgress", Fault::endless_progress(PAUSE)),
        ("taskNeverEnds", Fault::task_never_ends()),
        ("answerAfterCancel", Fault::answer_after_cancel()),
        ("wrongId", Fault::wrong_id()),
        ("nullId", Fault::null_id()),
        ("stringId", Fault::string_id()),
        ("brokenJson", Fault::broken_json()),
        ("endStream", Fault::end_stream()),
        ("cutAfter", Fault::cut_after(30)),
        ("reset", Fault::reset()),
        ("nextCursor", Fault::next_cursor("again")),
        ("nullCursor", Fault::next_cursor(Value::Null)),
        ("status", Fault::status(503)),
        ("rateLimit", Fault::rate_limit()),
        ("unauthorized", Fault::unauthorized()),
        ("expiredSession", Fault::expired_session()),
        ("serverError", Fault::server_error()),
        ("htmlPage", Fault::html_page(502)),
        ("taskVanishes", Fault::task_vanishes()),
        ("taskFailsLate", Fault::task_fails_late()),
        ("doubledResponse", Fault::doubled_response()),
        ("stdoutNoise", Fault::stdout_noise("Server ready")),
        ("oversized", Fault::oversized(20_000_000)),
        ("gzip", Fault::gzip()),
        ("emptyEvent", Fault::empty_event()),
        ("interrupt", Fault::interrupt(PAUSE)),
        ("keepOpen", Fault::keep_open()),
        ("ping", Fault::ping()),
        ("stderrFlood", Fault::stderr_flood(1_000_000)),
        ("large", Fault::oversized(256 << 10)),
        ("emptyCursor", Fault::next_cursor("")),
        ("delay", Fault::delay(PAUSE)),
        ("jitter", Fault::jitter(Duration::ZERO, PAUSE)),
        ("drip", Fault::wire(WireFault::Frame(Framing::DripInParts))),
        ("eventStream", Fault::event_stream()),
        ("crlf", Fault::crlf()),
        ("splitData", Fault::split_data()),
        ("comments", Fault::comments()),
        ("noEventName", Fault::no_event_name()),
        ("charset", Fault::charset()),
    ];
    let row = |(name, fault): (&str, Fault)| FaultRow {
        name: name.to_owned(),
        fault,
        is_endless_list: name == "nextCursor",
    };
    rows.into_iter().map(row).collect()
}

impl FaultRow {
    fn has(&self, wanted: impl Fn(&WireFault) -> bool) -> bool {
        self.alone().faults.iter().any(wanted)
    }

    pub(super) fn alone(&self) -> Reply {
        self.fault.clone().into()
    }

    /// Whether it strikes the task that a call begins, and not a response.
    pub(super) fn is_of_task(&self) -> bool {
        self.has(|fault| matches!(fault, WireFault::Task(_)))
    }

    /// Whether the server says that the call has failed, after which a client may well try again.
    pub(super) fn reports_failure(&self) -> bool {
        self.has(|fault| matches!(fault, WireFault::Task(TaskFault::FailsLate)))
    }

    /// Whether it can strike the response to `call`, and means something there.
    pub(super) fn fits(&self, call: &Call) -> bool {
        let reply = self.alone();
        let is_handshake = call
            .request()
            .known_method
            .is_some_and(|it| it.opens_connection);
        let is_list = call.method().ends_with("/list");
        let suits = |fault: &WireFault| match fault {
            WireFault::Tamper(Tampering::NextCursor(_)) => is_list,
            WireFault::Tamper(Tampering::StringId) => call.id().string().is_none(),
            // Before its handshake is answered, a client has no session, and may not cancel.
            WireFault::AnswerAfterCancel
            | WireFault::Interrupt { .. }
            | WireFault::Replace(Replacement::ExpireSession) => !is_handshake,
            _ => true,
        };
        let pings_too_early =
            is_handshake && reply.steps.iter().any(|step| matches!(step, Step::Ping));
        can_act_out(call, &reply) && reply.faults.iter().all(suits) && !pings_too_early
    }

    pub(super) fn is_legal(&self, call: &Call) -> bool {
        !self.is_endless_list && self.fault.is_legal(call)
    }

    /// Whether the specification only recommends that a client copes with it.
    pub(super) fn is_optional_for_client(&self) -> bool {
        self.has(|fault| matches!(fault, WireFault::Interrupt { .. }))
    }

    /// Whether it tells the client that the call has not run, so that it may be sent again.
    pub(super) fn refuses_call(&self) -> bool {
        match self.alone().replacement() {
            Some(Replacement::Status(answer)) => {
                answer.status.as_u16() < 500 || answer.status.as_u16() == 503
            }
            Some(Replacement::ExpireSession) => true,
            _ => false,
        }
    }

    pub(super) fn sets_status(&self) -> bool {
        self.has(WireFault::sets_status)
    }

    pub(super) fn breaks_stream(&self) -> bool {
        self.has(|fault| {
            matches!(
                fault,
                WireFault::Replace(Replacement::EndStream | Replacement::Reset)
                    | WireFault::Frame(Framing::Cut(_))
            )
        })
    }

    /// Whether it adds to the result, which a client may rightly show.
    pub(super) fn changes_result(&self) -> bool {
        self.has(|fault| {
            matches!(
                fault,
                WireFault::Tamper(Tampering::Pad(_) | Tampering::NextCursor(_))
            )
        })
    }
}

/// One quirk of a sweep.
#[derive(Debug)]
pub(super) struct QuirkRow {
    pub(super) name: &'static str,
    /// Makes the quirk for a listener at this address.
    pub(super) quirk: fn(SocketAddr) -> Quirk,
    pub(super) transport: TransportKind,
    /// Whether only a client meets it that opens the optional GET stream.
    pub(super) needs_get: bool,
    pub(super) is_legal: bool,
}

const GET_QUIRK: QuirkRow = QuirkRow {
    name: "getHangs",
    quirk: |_| Quirk::GetHangs,
    transport: TransportKind::Http,
    needs_get: true,
    is_legal: false,
};

const SSE_QUIRK: QuirkRow = QuirkRow {
    name: "noEndpoint",
    quirk: |_| Quirk::NoEndpoint,
    transport: TransportKind::Sse,
    needs_get: false,
    is_legal: false,
};

/// `UnprefixedEndpoint` is not among them, since a sweep's listener has no prefix to leave out.
pub(super) const QUIRKS: &[QuirkRow] = &[
    GET_QUIRK,
    QuirkRow {
        name: "getStatus",
        quirk: |_| Quirk::GetStatus(404),
        ..GET_QUIRK
    },
    QuirkRow {
        name: "noGetStream",
        quirk: |_| Quirk::GetStatus(405),
        is_legal: true,
        ..GET_QUIRK
    },
    QuirkRow {
        name: "redirectToSlash",
        quirk: |_| Quirk::RedirectToSlash(307),
        needs_get: false,
        ..GET_QUIRK
    },
    SSE_QUIRK,
    QuirkRow {
        name: "relativeEndpoint",
        quirk: |_| Quirk::RelativeEndpoint,
        ..SSE_QUIRK
    },
    QuirkRow {
        name: "endpointAt",
        // It is another origin, yet a client that goes there reaches only this listener.
        quirk: |address| Quirk::EndpointAt(format!("http://localhost:{}", address.port())),
        ..SSE_QUIRK
    },
];
