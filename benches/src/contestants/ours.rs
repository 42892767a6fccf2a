//! Our listener and client, with their default settings.

use std::{sync::Arc, time::Duration};

use mcp_testkit_client::{
    ClientBuilder, Target,
    load::{Load, Measurement, Phase, User, Workload},
    model::CallToolResult,
    scenario::Scenario,
};
use mcp_testkit_listener::{
    Call, Failure, Listener, ListenerBuilder, Mock, Reply, responders::from_fn,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Result,
    meter::Meter,
    roles::TIME_LIMIT,
    wire::{self, ensure},
};

#[derive(Serialize, Deserialize)]
pub(crate) struct Arguments<T> {
    pub(crate) message: T,
}

/// A listener with this many tools. `echo` is the last, where a search in order would suffer most.
pub(crate) fn listener(tools: usize) -> ListenerBuilder {
    fn echo(call: &Call) -> std::result::Result<Reply, Failure> {
        let Arguments::<String> { message } = call.arguments()?;
        Ok(Reply::text(message))
    }

    let others = (1..tools)
        .map(|number| Mock::tool(format!("tool_{number}").as_str()).respond(from_fn(echo)));
    others
        .fold(Listener::builder(), ListenerBuilder::mount)
        .mount(Mock::tool("echo").respond(from_fn(echo)))
}

pub(crate) fn check(result: &CallToolResult, message: &str) -> Result {
    ensure(
        !result.is_error() && result.text() == message,
        "wrong reply",
    )
}

/// A load that calls `echo` and checks the reply.
pub(crate) fn bare_calls(builder: ClientBuilder, target: Target, meter: Meter) -> Load {
    let shared = Arc::new((wire::message(wire::SMALL), meter));
    let workload = Workload::closure(target, move |user: User| {
        let shared = Arc::clone(&shared);
        async move {
            let (message, meter) = &*shared;
            let result = user.call_tool("echo", Arguments { message }).await?;
            check(&result, message).and_then(|()| meter.count())
        }
    });
    Load::new(workload.with_client(builder))
}

/// The same as the step of a scenario, which also captures the text.
pub(crate) fn scenario(builder: ClientBuilder, target: Target, meter: Meter) -> Result<Load> {
    let message = wire::message(wire::SMALL);
    let step = json!({
        "tool": "echo",
        "arguments": { "message": "{{message}}" },
        "expect": { "text": message },
        "capture": { "echoed": "$.result.content[0].text" },
    });
    let tests = json!([{ "name": "echo", "steps": [step] }]);
    let file = json!({ "version": 1, "variables": { "message": message }, "tests": tests });
    let scenario = Scenario::parse("echo.json", &file.to_string())?
        .server(target)
        .client(builder);
    Ok(
        Load::new(scenario).reporter(move |measurement: &Measurement<'_>| {
            if measurement.phase == Phase::Iteration {
                meter.count().expect("read the CPU time");
            }
        }),
    )
}

/// Applies `load` for as long as the meter runs.
pub(crate) async fn run(load: Load, meter: Meter) -> Result {
    let mut running = load.duration(TIME_LIMIT).start();
    let report = loop {
        tokio::select! {
            report = running.finish() => break report,
            () = tokio::time::sleep(Duration::from_millis(250)) => if !meter.is_running() {
                running.interrupt();
                break running.finish().await;
            }
        }
    };
    if report.errors > 0 || meter.is_running() {
        return Err(format!("the load failed:\n{report}").into());
    }
    Ok(())
}
