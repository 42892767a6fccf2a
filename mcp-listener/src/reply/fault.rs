//! The ways to misbehave on purpose.

use std::time::Duration;

use http::{HeaderMap, StatusCode, header};
use mcp_testkit_core::wire::headers;
use serde_json::Value;

use super::{
    Reply,
    parts::{Framing, HttpAnswer, Replacement, Step, Tampering, TaskFault, WireFault},
};

/// A way to misbehave on purpose.
///
/// ```
/// use mcp_testkit_listener::{Fault, Mock, Reply};
///
/// // The first call gets a 429, the second half a reply, and all others the answer.
/// let mock = Mock::tool("now")
///     .respond(Fault::rate_limit())
///     .then(Reply::text("noon").with_fault(Fault::cut_after(20)))
///     .then(Reply::text("noon"));
/// ```
///
/// Add one to a reply with [`Reply::with_fault`], or use it as a responder. Alone, a fault that
/// needs an answer to spoil takes the one that the call would get otherwise: from the next mock,
/// the fallback or the built-in methods, and failing those an empty result.
///
/// A fault that the call's transport or revision cannot act out fails verification.
#[derive(Debug, Clone)]
#[must_use]
pub struct Fault {
    kind: Kind,
    is_after_responder: bool,
}

#[derive(Debug, Clone)]
enum Kind {
    Step(Step),
    Wire(WireFault),
}

impl Fault {
    /// Never answers.
    pub fn hang() -> Self {
        Self::replacement(Replacement::Hang)
    }

    /// Ends the session and answers 404, as a server does that has forgotten it.
    pub fn expired_session() -> Self {
        Self::replacement(Replacement::ExpireSession)
    }

    /// Ends the stream cleanly before the response. On HTTP+SSE and stdio that is the connection.
    pub fn end_stream() -> Self {
        Self::replacement(Replacement::EndStream)
    }

    /// Resets the TCP connection.
    pub fn reset() -> Self {
        Self::replacement(Replacement::Reset)
    }

    /// Waits until the client cancels the call, and then answers all the same.
    pub fn answer_after_cancel() -> Self {
        Self::wire(WireFault::AnswerAfterCancel)
    }

    /// Sends the response twice.
    pub fn doubled_response() -> Self {
        Self::wire(WireFault::SendTwice)
    }

    /// Sends a response that stops being JSON before its end.
    pub fn broken_json() -> Self {
        Self::wire(WireFault::Tamper(Tampering::BrokenJson))
    }

    /// Answers with an id that the client never used.
    pub fn wrong_id() -> Self {
        Self::wire(WireFault::Tamper(Tampering::WrongId))
    }

    /// Turns a number id into a string.
    pub fn string_id() -> Self {
        Self::wire(WireFault::Tamper(Tampering::StringId))
    }

    /// Answers with an error whose id is null: the reply's own error, or an internal one.
    pub fn null_id() -> Self {
        Self::wire(WireFault::Tamper(Tampering::NullId))
    }

    /// Answers with an event stream where one JSON body would do.
    pub fn event_stream() -> Self {
        Self::wire(WireFault::Frame(Framing::Stream))
    }

    /// Ends lines with CRLF.
    pub fn crlf() -> Self {
        Self::wire(WireFault::Frame(Framing::Crlf))
    }

    /// Spreads each message over several `data` lines.
    pub fn split_data() -> Self {
        Self::wire(WireFault::Frame(Framing::SplitData))
    }

    /// Puts comments and a `retry` field among the events.
    pub fn comments() -> Self {
        Self::wire(WireFault::Frame(Framing::Comments))
    }

    /// Leaves out the `event` field.
    pub fn no_event_name() -> Self {
        Self::wire(WireFault::Frame(Framing::NoEventName))
    }

    /// Sends an event with no data before the message.
    pub fn empty_event() -> Self {
        Self::wire(WireFault::Frame(Framing::EmptyEvent))
    }

    /// Keeps the stream open after the response.
    pub fn keep_open() -> Self {
        Self::wire(WireFault::Frame(Framing::KeepOpen))
    }

    /// Adds `; charset=utf-8` to the content type.
    pub fn charset() -> Self {
        Self::wire(WireFault::Frame(Framing::Charset))
    }

    /// Compresses the response with gzip, whatever the client accepts.
    pub fn gzip() -> Self {
        Self::wire(WireFault::Frame(Framing::Gzip))
    }

    /// Waits before answering.
    pub fn delay(delay: Duration) -> Self {
        Self::jitter(delay, delay)
    }

    /// Waits for a time between the two, drawn from the listener's seed.
    pub fn jitter(least: Duration, most: Duration) -> Self {
        Self::step(Step::Delay {
            min: least.min(most),
            max: least.max(most),
        })
    }

    /// Reports progress at this interval for ever, and never answers.
    pub fn endless_progress(interval: Duration) -> Self {
        Self::replacement(Replacement::EndlessProgress { interval })
    }

    /// Pings the client in mid-call, and answers only after the client has replied.
    pub fn ping() -> Self {
        Self::step(Step::Ping)
    }

    /// Answers with an HTTP status and no message. On a notification, it replaces the 202.
    ///
    /// # Panics
    ///
    /// If `status` is not between 200 and 999.
    #[track_caller]
    pub fn status(status: u16) -> Self {
        let status = match StatusCode::from_u16(status) {
            Ok(status) if !status.is_informational() => status,
            _ => panic!("{status} is not a final HTTP status"),
        };
        let body = if status.as_u16() < 400 {
            ""
        } else {
            status.canonical_reason().unwrap_or_default()
        };
        let answer = HttpAnswer {
            status,
            headers: HeaderMap::new(),
            body: body.to_owned(),
        };
        Self::replacement(Replacement::Status(Box::new(answer)))
    }

    /// 429 with `Retry-After: 1`.
    pub fn rate_limit() -> Self {
        Self::rate_limit_for(Duration::from_secs(1))
    }

    /// 429 with this `Retry-After`, rounded up to seconds.
    pub fn rate_limit_for(wait: Duration) -> Self {
        Self::status(429).with_header(
            header::RETRY_AFTER,
            (wait.as_secs_f64().ceil() as u64).to_string(),
        )
    }

    /// 500.
    pub fn server_error() -> Self {
        Self::status(500)
    }

    /// 401 with a challenge for a bearer token.
    pub fn unauthorized() -> Self {
        Self::status(401).with_header(header::WWW_AUTHENTICATE, "Bearer")
    }

    /// A proxy's HTML error page with this [`status`](Self::status).
    #[track_caller]
    pub fn html_page(status: u16) -> Self {
        let page = format!(
            "<html><head><title>Error {status}</title></head>\
             <body><h1>Error {status}</h1></body></html>"
        );
        Self::status(status)
            .with_header(header::CONTENT_TYPE, "text/html")
            .with_body(page)
    }

    /// Sets a header of a fault that is an HTTP status.
    ///
    /// # Panics
    ///
    /// On any other fault, or if HTTP does not allow the name or the value.
    #[track_caller]
    pub fn with_header(mut self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Self {
        let (name, value) = headers::parse_or_panic(name.as_ref(), value.as_ref());
        self.http_answer().headers.insert(name, value);
        self
    }

    /// Sets the body of a fault that is an HTTP status.
    ///
    /// # Panics
    ///
    /// On any other fault.
    #[track_caller]
    pub fn with_body(mut self, body: impl Into<String>) -> Self {
        self.http_answer().body = body.into();
        self
    }

    /// Pads the response to this many bytes.
    pub fn oversized(bytes: usize) -> Self {
        Self::wire(WireFault::Tamper(Tampering::Pad(bytes)))
    }

    /// Sets a list's `nextCursor`: to null, to `""`, or to a cursor that repeats.
    pub fn next_cursor(cursor: impl Into<Value>) -> Self {
        Self::wire(WireFault::Tamper(Tampering::NextCursor(cursor.into())))
    }

    /// Sends this many bytes of the framed response, then closes the connection. At least the last
    /// byte is always left out.
    pub fn cut_after(bytes: usize) -> Self {
        Self::wire(WireFault::Frame(Framing::Cut(bytes)))
    }

    /// Sends the response a byte at a time, with this pause after each.
    pub fn drip(pause: Duration) -> Self {
        Self::wire(WireFault::Frame(Framing::Drip(pause)))
    }

    /// Ends the stream before the response, but so that the client can resume it after `retry`.
    pub fn interrupt(retry: Duration) -> Self {
        Self::wire(WireFault::Interrupt { retry })
    }

    /// Writes a line that is no message to standard output, as a banner or a logger does.
    pub fn stdout_noise(line: impl Into<String>) -> Self {
        Self::step(Step::StdoutNoise(line.into()))
    }

    /// Writes this many bytes to the process's standard error, and answers only once they are read.
    pub fn stderr_flood(bytes: usize) -> Self {
        Self::step(Step::StderrFlood { bytes })
    }

    /// Keeps the call's [task](Reply::in_task) working until it is cancelled or expires.
    pub fn task_never_ends() -> Self {
        Self::wire(WireFault::Task(TaskFault::NeverEnds))
    }

    /// Forgets the call's [task](Reply::in_task) in place of ending it, as a restart would. Its
    /// client first sees it at work.
    pub fn task_vanishes() -> Self {
        Self::wire(WireFault::Task(TaskFault::Vanishes))
    }

    /// Ends the call's [task](Reply::in_task) with an internal error, after all its work. Its client
    /// first sees it at work.
    pub fn task_fails_late() -> Self {
        Self::wire(WireFault::Task(TaskFault::FailsLate))
    }

    /// Lets the call be answered first, and strikes in place of sending that answer. So the work is
    /// done, and the reply is lost.
    ///
    /// Alone, `hang`, `endless_progress`, `end_stream`, `reset`, `expired_session` and a status keep
    /// the call from the next mock and the fallback. All other faults let it through in any case.
    ///
    /// ```
    /// use mcp_testkit_listener::{Fault, Mock};
    ///
    /// let lost_reply = Mock::tool("pay").on_call(1).respond(Fault::reset().after_responder());
    /// ```
    pub fn after_responder(mut self) -> Self {
        self.is_after_responder = true;
        self
    }

    fn step(step: Step) -> Self {
        Self {
            kind: Kind::Step(step),
            is_after_responder: false,
        }
    }

    pub(crate) fn wire(fault: WireFault) -> Self {
        Self {
            kind: Kind::Wire(fault),
            is_after_responder: false,
        }
    }

    fn replacement(replacement: Replacement) -> Self {
        Self::wire(WireFault::Replace(replacement))
    }

    #[track_caller]
    fn http_answer(&mut self) -> &mut HttpAnswer {
        match &mut self.kind {
            Kind::Wire(WireFault::Replace(Replacement::Status(answer))) => answer,
            other => {
                panic!("only a fault that is an HTTP status has headers and a body, not {other:?}")
            }
        }
    }

    pub(super) fn apply_to(self, reply: &mut Reply) {
        reply.runs_next_responder |= self.is_after_responder;
        match self.kind {
            Kind::Step(step) => reply.steps.push(step),
            Kind::Wire(fault) => reply.faults.push(fault),
        }
    }
}
