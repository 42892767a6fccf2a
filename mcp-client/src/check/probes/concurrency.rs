//! Sends several calls at once.

use async_trait::async_trait;
use futures_util::future::join_all;
use mcp_testkit_core::{RawJson, RpcError, findings::Finding};
use serde_json::Value;

use crate::{
    check::{
        causes, request::Request, rules, server::Server, server_check::ServerCheck, symptoms,
        trial::means_no_answer,
    },
    client::Client,
    error::Error,
};

/// How many pings go at once, how many good calls, and how many times each of those.
const PINGS: usize = 8;
const MAX_CALLS: usize = 60;
const COPIES: usize = 2;

pub(super) struct SeveralAtOnce;

/// A call that succeeds alone, with its result if that is the same each time.
struct Steady {
    request: Request,
    result: Option<Value>,
}

#[async_trait]
impl ServerCheck for SeveralAtOnce {
    fn name(&self) -> &str {
        "several calls at once"
    }

    fn follows_calls(&self) -> bool {
        true
    }

    async fn check(&self, server: &mut Server) -> Result<(), Error> {
        // With this, a raw request asks for a task where its tool needs one.
        let (client, _task_states) = server.client().await?.with_task_states();
        if server.answers_ping() {
            for outcome in join_all((0..PINGS).map(|_| client.ping())).await {
                outcome.or_else(|error| {
                    if means_no_answer(&error) {
                        Err(error)
                    } else {
                        Ok(())
                    }
                })?;
            }
        }
        let started = tokio::time::Instant::now();
        let mut calls = Vec::new();
        // A call that changes something would make the results of the others unsteady.
        let mut requests = server.good_calls().to_vec();
        if requests.iter().any(Request::is_read_only) {
            requests.retain(Request::is_read_only);
        }
        for request in requests {
            if calls.len() == MAX_CALLS || started.elapsed() > server.budget() / 20 {
                break;
            }
            let first = server.send(request.clone()).await?;
            let second = server.send(request).await?;
            if first.result().is_some() && second.result().is_some() {
                let is_steady = first.result() == second.result();
                calls.push(Steady {
                    // This is the request as it was sent, with the ids of the current connection.
                    request: second.request().clone(),
                    result: second.result().filter(|_| is_steady).cloned(),
                });
            }
        }
        // A server may take one call at a time, so the last may wait for all the others.
        let timeout = server.timeout().saturating_add(started.elapsed());
        let client = server.client().await?.with_timeout(timeout);
        let first = faults(&client, &calls).await?;
        if !first.is_empty() {
            let again = faults(&client, &calls).await?;
            for finding in first
                .into_iter()
                .filter(|it| again.iter().any(|other| other.subject() == it.subject()))
            {
                server.report_with_calls(finding);
            }
        }
        // A rule that these calls break alone has been laid at their tool already.
        for deviation in server.take_deviations() {
            if !server.has_reported(deviation.rule()) {
                server.report_with_calls(symptoms::of_deviation(&deviation));
            }
        }
        Ok(())
    }
}

/// Sends all `calls` at once, and gives what goes wrong that went right alone.
async fn faults(client: &Client, calls: &[Steady]) -> Result<Vec<Finding>, Error> {
    let sent: Vec<_> = calls.iter().cycle().take(calls.len() * COPIES).collect();
    let answers = join_all(
        sent.iter()
            .map(|call| client.request(call.request.method(), call.request.params())),
    )
    .await;
    let mut findings = Vec::new();
    for (call, answer) in sent.iter().zip(answers) {
        let message = match answer {
            Err(error) if means_no_answer(&error) => return Err(error),
            Err(Error::Rpc(error)) if error.code() == RpcError::INTERNAL_ERROR => {
                if causes::is_rate_limit(error.message()) {
                    continue;
                }
                format!("it fails when calls overlap: {error}")
            }
            Ok(result) if is_of_another_call(call, &result, calls) => {
                "when calls overlap, it gives one of them the result of another".to_owned()
            }
            _ => continue,
        };
        // Where it goes no better alone, the state has changed, and the overlap is not to blame.
        let alone = client
            .request(call.request.method(), call.request.params())
            .await;
        if alone
            .is_ok_and(|result| call.result.is_none() || result.decode_small().ok() == call.result)
        {
            let subject = call.request.subject().clone();
            findings.push(Finding::error(rules::CONCURRENT_CALLS, message).about(subject));
        }
    }
    Ok(findings)
}

fn is_of_another_call(call: &Steady, result: &RawJson, calls: &[Steady]) -> bool {
    let result = result.decode_small::<Value>().ok();
    call.result.is_some()
        && result.is_some()
        && result != call.result
        && calls.iter().any(|other| other.result == result)
}
