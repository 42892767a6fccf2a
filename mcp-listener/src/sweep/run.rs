//! One run of the client, against a listener of its own.

use std::{collections::HashSet, pin::pin, sync::Arc, time::Duration};

use mcp_testkit_core::{
    Deviation, Masker,
    journal::{Direction, Entry},
    model::Tool,
    wire::headers,
};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};

use super::{
    catalog::QuirkRow,
    client::{RunEnd, SweptClient},
    watch::{Seen, Task, Watch},
};
use crate::host::{Listener, ListenerBuilder};

/// Gives the options and mocks for one run.
pub(super) type MakeListener = dyn Fn() -> ListenerBuilder + Send + Sync;

/// What all runs of a sweep share.
pub(super) struct Runner<'a> {
    pub(super) client: &'a dyn SweptClient,
    pub(super) listener: &'a MakeListener,
    pub(super) timeout: Duration,
    /// A client holds a permit until its first message. Starting takes most of a client's CPU, so
    /// this keeps the machine quick for those that are under way, while any number of them wait.
    pub(super) starting: Semaphore,
}

/// What came of one run.
pub(super) struct Run {
    /// It is `None` if the client did not end in time.
    pub(super) end: Option<RunEnd>,
    pub(super) has_met_fault: bool,
    pub(super) seen: Seen,
    pub(super) deviations: Vec<Deviation>,
    /// What the listener's verification finds.
    pub(super) problems: Vec<String>,
    /// The tools that are marked as read-only or idempotent.
    pub(super) repeatable_tools: HashSet<String>,
    pub(super) has_sent_anything: bool,
    pub(super) has_opened_get: bool,
    pub(super) masker: Masker,
    pub(super) elapsed: Duration,
}

impl Runner<'_> {
    /// Runs the client once. The error says why that could not be tried.
    pub(super) async fn run(&self, task: Task, quirk: Option<&QuirkRow>) -> Result<Run, String> {
        let permit = self.starting.acquire().await;
        let started = Instant::now();
        let watch = Arc::new(Watch::new(task));
        let server = self
            .start_listener(&watch, quirk)
            .map_err(|error| error.to_string())?;
        let note_first_message = async {
            server.journal().wait_for(|_| true).await;
            drop(permit);
            if quirk.is_some() {
                watch.struck.cancel();
            }
            std::future::pending().await
        };
        let end = tokio::select! {
            biased;
            () = note_first_message => None,
            end = self.client.run(&server) => Some(end),
            () = self.time_is_up(&watch) => None,
        };
        let end = match end {
            Some(RunEnd::NotStarted(why)) => return Err(why),
            // A client may print where it connected, which is different in each run.
            Some(RunEnd::Succeeded(output)) => Some(RunEnd::Succeeded(
                output.replace(&server.address().to_string(), "SERVER"),
            )),
            other => other,
        };
        Ok(gather(end, &server, &watch, started.elapsed()))
    }

    fn start_listener(
        &self,
        watch: &Arc<Watch>,
        quirk: Option<&QuirkRow>,
    ) -> std::io::Result<Listener> {
        let mut builder = (self.listener)()
            .port(0)
            .verify_on_drop(false)
            .outermost_interceptor(watch.clone());
        let port = builder.bind_port()?;
        if let Some(row) = quirk {
            builder = builder.quirk((row.quirk)(port.address()));
        }
        Listener::on_port(builder, port)
    }

    /// The time starts anew at the fault, so that a slow start is not taken for a hang.
    async fn time_is_up(&self, watch: &Watch) {
        if timeout(self.timeout, pin!(watch.struck.cancelled()))
            .await
            .is_ok()
        {
            sleep(self.timeout).await;
        }
    }
}

fn gather(end: Option<RunEnd>, server: &Listener, watch: &Watch, elapsed: Duration) -> Run {
    let seen = std::mem::take(&mut *watch.seen.lock());
    let mounted = server.engine().registry.definitions();
    let tools = mounted.tools.items.iter().chain(&seen.listed_tools);
    let repeatable_tools = tools.filter(|tool| is_repeatable(tool));
    let journal = server.journal();
    Run {
        end,
        has_met_fault: watch.struck.is_cancelled(),
        deviations: journal.deviations(),
        problems: server
            .verify()
            .err()
            .map(|it| it.problems().to_vec())
            .unwrap_or_default(),
        repeatable_tools: repeatable_tools
            .map(|tool| tool.name().to_owned())
            .collect(),
        has_sent_anything: journal.recorded() > 0,
        has_opened_get: journal.entries().iter().any(is_get_of_session),
        masker: journal.masker().clone(),
        seen,
        elapsed,
    }
}

fn is_repeatable(tool: &Tool) -> bool {
    tool.get("annotations")
        .is_some_and(|hints| hints["readOnlyHint"] == true || hints["idempotentHint"] == true)
}

/// The journal keeps no HTTP method. But only a GET opens a stream with no message, and so with
/// no revision.
fn is_get_of_session(entry: &Entry) -> bool {
    entry.direction() == Direction::ToClient
        && entry.revision().is_none()
        && entry.header("content-type") == Some(headers::EVENT_STREAM)
}
