//! Reading, and waiting for, the calls that a server has received.

use std::time::Duration;

use mcp_testkit_core::{
    RawJson,
    journal::{Direction, Entry},
    json::ObjectWriter,
    method::{self, Method},
    text,
};
use mcp_testkit_listener::{Call, Endpoint, Message, http::StatusCode};
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::refused::Refused;

const MAX_WAIT: Duration = Duration::from_secs(300);

/// Which calls a request wants.
#[derive(Clone, Default)]
pub(super) struct Query {
    method: Option<String>,
    name: Option<String>,
    /// How many of the calls that match the test has already.
    since: usize,
    wait: Duration,
}

impl Query {
    /// A parameter with no value counts as absent.
    pub(super) fn parse(query: &str) -> Result<Self, Refused> {
        let mut parsed = Self::default();
        for (key, value) in url::form_urlencoded::parse(query.as_bytes()) {
            match &*key {
                "method" | "name" | "since" | "wait" if value.is_empty() => {}
                "method" => parsed.method = Some(value.into_owned()),
                "name" => parsed.name = Some(value.into_owned()),
                "since" => {
                    let problem = "since must be the number of calls that you have already";
                    parsed.since = value.parse().map_err(|_| Refused::bad_request(problem))?;
                }
                "wait" => {
                    parsed.wait = text::parse_duration(text::prefix(&value, 100))
                        .map_err(|error| Refused::bad_request(format_args!("wait: {error}")))?;
                }
                _ => {
                    return Err(Refused::bad_request(format_args!(
                        "there is no parameter {:?}; they are method, name, since and wait",
                        text::prefix(&key, 100)
                    )));
                }
            }
        }
        if parsed.wait > MAX_WAIT {
            return Err(Refused::bad_request(format_args!(
                "wait must be at most {MAX_WAIT:?}"
            )));
        }
        Ok(parsed)
    }

    /// A notification counts only if the query names its method.
    fn wants(&self, message: &Message) -> bool {
        let has_method = match &self.method {
            Some(wanted) => message.method() == Some(wanted),
            None => message.method().is_some() && message.id().is_some(),
        };
        has_method && (self.name.is_none() || self.name == name_in(message))
    }

    /// The calls after those that the test has. If there are none, it waits for one.
    pub(super) async fn run(&self, endpoint: &Endpoint) -> Result<Vec<RawJson>, Refused> {
        let deadline = Instant::now() + self.wait;
        let journal = endpoint.journal();
        loop {
            if self.since > 0 && journal.dropped() > 0 {
                let problem = "the journal has dropped its oldest calls, so since cannot count \
                               them; leave it out, or reset the server";
                return Err(Refused::new(StatusCode::CONFLICT, problem));
            }
            let past = journal.recorded();
            let calls = self.received(endpoint);
            if !calls.is_empty() {
                return Ok(calls);
            }
            let is_wanted = |entry: &Entry| sent_by_client(entry).is_some_and(|it| self.wants(&it));
            if timeout_at(deadline, journal.wait_after(past, is_wanted))
                .await
                .is_err()
            {
                return Ok(calls);
            }
        }
    }

    fn received(&self, endpoint: &Endpoint) -> Vec<RawJson> {
        if self.method.as_deref().is_some_and(method::is_notification) {
            let entries = endpoint.journal().entries();
            let wanted = entries
                .iter()
                .filter_map(sent_by_client)
                .filter(|it| self.wants(it));
            return wanted
                .skip(self.since)
                .map(|it| describe(&it, None))
                .collect();
        }
        let query = self.clone();
        let exchanges = endpoint.calls(move |call: &Call| query.wants(call.message()));
        let new = exchanges.iter().skip(self.since);
        new.filter_map(|it| Some(describe(&it.request().message()?, it.response())))
            .collect()
    }
}

fn sent_by_client(entry: &Entry) -> Option<Message> {
    (entry.direction() == Direction::ToServer).then(|| entry.message())?
}

fn name_in(message: &Message) -> Option<String> {
    let key = Method::find(message.method()?)?.name_key?;
    Some(message.params()?.get(key)?.string()?.into_owned())
}

/// The arguments are as the client wrote them, since a test asserts on them.
fn describe(message: &Message, response: Option<&Entry>) -> RawJson {
    let params = message.params().cloned().unwrap_or(RawJson::EMPTY_OBJECT);
    ObjectWriter::new()
        .string("method", message.method().unwrap_or_default())
        .raw("name", &json!(name_in(message)).into())
        .raw(
            "arguments",
            &params.get("arguments").unwrap_or(RawJson::NULL),
        )
        .raw("params", &params)
        .raw("reply", &response.map_or(RawJson::NULL, describe_reply))
        .finish()
}

fn describe_reply(response: &Entry) -> RawJson {
    match response.message() {
        Some(message) => message.json().clone(),
        None => {
            let status = response.status().map(|status| status.as_u16());
            json!({ "status": status, "text": response.text() }).into()
        }
    }
}
