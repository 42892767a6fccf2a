//! Cancels requests, and ends the server's input.

use std::time::Duration;

use async_trait::async_trait;
use mcp_testkit_core::{TransportKind, findings::Finding, method};
use serde_json::json;

use crate::{
    check::{rules, server::Server, server_check::ServerCheck, symptoms, trial::means_no_answer},
    error::Error,
};

/// How many tools get a call that is cancelled.
const MAX_CANCELLED: usize = 5;

/// How long a server is given to act on the cancellations.
const SETTLE: Duration = Duration::from_millis(100);

pub(super) struct Cancellation;

#[async_trait]
impl ServerCheck for Cancellation {
    fn name(&self) -> &str {
        "a cancellation"
    }

    fn follows_calls(&self) -> bool {
        true
    }

    async fn check(&self, server: &mut Server) -> Result<(), Error> {
        let mut requests = server.good_calls().to_vec();
        requests.dedup_by(|later, earlier| later.subject() == earlier.subject());
        let mut calls = Vec::new();
        for request in requests.into_iter().take(MAX_CANCELLED) {
            calls.push(server.send(request).await?);
        }
        // With this, a raw request asks for a task where its tool needs one.
        let (client, _task_states) = server.client().await?.with_task_states();
        for call in calls {
            let request = call.request();
            // Dropping the future cancels the call.
            let answer = client.request(request.method(), request.params());
            _ = tokio::time::timeout(call.elapsed() / 2, answer).await;
        }
        // Over stateless HTTP a request is cancelled only by closing its connection.
        if !client.revision().is_stateless() || client.transport() != TransportKind::Http {
            // A cancellation may also come for a request that is answered, or unknown.
            let exchanges = client.journal().exchanges();
            let answered = exchanges
                .iter()
                .rfind(|it| it.response().is_some() && it.method() != method::INITIALIZE);
            let id = answered.map_or(u64::from(u32::MAX), |it| it.request().exchange());
            let params = json!({ "requestId": id, "reason": "a test" });
            match client.notify(method::CANCELLED, params).await {
                Err(error) if means_no_answer(&error) => return Err(error),
                _ => {}
            }
        }
        tokio::time::sleep(SETTLE).await;
        for deviation in server.take_deviations() {
            if !server.has_reported(deviation.rule()) {
                server.report_with_calls(symptoms::of_deviation(&deviation));
            }
        }
        Ok(())
    }
}

pub(super) struct EndOfInput;

#[async_trait]
impl ServerCheck for EndOfInput {
    fn name(&self) -> &str {
        "the end of its input"
    }

    fn follows_calls(&self) -> bool {
        true
    }

    async fn check(&self, server: &mut Server) -> Result<(), Error> {
        // The first server may be busy with a call that was given up, so a new one decides.
        if exit_fault(server).await?.is_some()
            && let Some(finding) = exit_fault(server).await?
        {
            server.report(finding);
        }
        Ok(())
    }
}

async fn exit_fault(server: &mut Server) -> Result<Option<Finding>, Error> {
    let client = server.client().await?;
    let Some(process) = client.process() else {
        return Ok(None);
    };
    client.close().await;
    // What a server writes as it leaves reaches no client.
    server.take_deviations();
    server.disconnect().await;
    let message = match process.exit_status() {
        _ if process.outlived_its_input() => {
            "it still runs a second after its input has ended".to_owned()
        }
        Some(status) if !status.success() => format!("it ends with {status} when its input ends"),
        _ => return Ok(None),
    };
    Ok(Some(
        Finding::warning(rules::UNCLEAN_EXIT, message).with_details(process.stderr()),
    ))
}
