//! The connection of a run, which is made anew whenever the server has crashed or hung.

mod questions;
mod renewal;

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use futures_util::future::BoxFuture;
use mcp_testkit_core::{
    Deviation, Masker, Revision, findings::Subject, journal::Event, method, model::CallToolResult,
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use self::questions::Questions;
use super::{
    causes,
    memory::Memory,
    request::Request,
    trial::{Trial, means_no_answer},
};
use crate::{
    client::{Client, ClientBuilder},
    error::Error,
};

/// How many of a connection's last requests can be sent again.
const MAX_HISTORY: usize = 1024;

/// How many deviations of one request are kept.
const MAX_DEVIATIONS: usize = 20;

/// How often, and at what interval, a server that is gone is tried. Something may start it again.
const RECONNECTS: usize = 4;
const RECONNECT_INTERVAL: Duration = Duration::from_millis(500);

/// How long a process gets to exit by itself before a restart, and how long ending a session takes.
const EXIT_WAIT: Duration = Duration::from_millis(200);
const DELETE_WAIT: Duration = Duration::from_secs(1);

/// Makes one connection with a builder.
pub(super) type Connect =
    Box<dyn Fn(ClientBuilder) -> BoxFuture<'static, Result<Client, Error>> + Send + Sync>;

/// A request of the current connection.
#[derive(Clone)]
pub(super) struct Sent {
    pub(super) request: Request,
    pub(super) succeeded: bool,
}

/// What has been seen of one subject over all connections.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) calls: u64,
    pub(super) successes: u64,
    /// The longest that an answer has taken.
    pub(super) slowest: Option<Duration>,
}

/// One connection, and what it has carried.
struct Current {
    client: Client,
    history: VecDeque<Sent>,
    /// For the JSON of each value from an earlier connection, what stands for it on this one.
    renewed: HashMap<String, Value>,
}

/// Sends requests, on a new connection where it must. It judges nothing.
pub(super) struct Link {
    connect: Connect,
    builder: ClientBuilder,
    /// What a server check has made of the builder, for as long as that check runs.
    changed_builder: Option<ClientBuilder>,
    current: Option<Current>,
    /// How many connections have been made.
    connections: u64,
    /// The request whose answer is being waited for.
    unanswered: Option<(Request, Instant)>,
    /// Why no more connections can be made.
    lost: Option<Error>,
    deviations: Arc<Mutex<Vec<Deviation>>>,
    questions: Questions,
    memory: Arc<Memory>,
    tallies: HashMap<Subject, Tally>,
    /// The rule and cause of each deviation that is about no single request.
    ambient: HashSet<(&'static str, String)>,
    /// The deviations that came while a connection was made.
    pub(super) opening_deviations: Vec<Deviation>,
    /// What the clients could not check.
    pub(super) unchecked: Vec<String>,
    /// Whether the server answers a ping at all, and whether its tools can be listed.
    pub(super) answers_ping: bool,
    pub(super) lists_tools: bool,
    /// The secrets that the clients know.
    pub(super) masker: Masker,
}

impl Link {
    pub(super) fn new(connect: Connect, mut builder: ClientBuilder, memory: Arc<Memory>) -> Self {
        builder.options.minds_shutdown_panic = false;
        let questions = Questions::new(builder.options.handler.clone());
        Self {
            connect,
            masker: builder.options.masker.clone(),
            builder: builder.handler(questions.clone()),
            questions,
            changed_builder: None,
            current: None,
            connections: 0,
            unanswered: None,
            lost: None,
            deviations: Arc::default(),
            memory,
            tallies: HashMap::new(),
            ambient: HashSet::new(),
            opening_deviations: Vec::new(),
            unchecked: Vec::new(),
            answers_ping: false,
            lists_tools: false,
        }
    }

    /// How long an answer may take.
    pub(super) fn timeout(&self) -> Duration {
        self.builder.options.timeout.unwrap_or(Duration::MAX)
    }

    pub(super) fn revision(&self) -> Revision {
        self.builder.options.revision.unwrap_or(Revision::LATEST)
    }

    pub(super) fn tally(&self, subject: &Subject) -> Tally {
        self.tallies.get(subject).copied().unwrap_or_default()
    }

    pub(super) fn calls(&self) -> u64 {
        self.tallies.values().map(|tally| tally.calls).sum()
    }

    pub(super) fn history(&self) -> Vec<Sent> {
        let history = self.current.iter().flat_map(|current| &current.history);
        history.cloned().collect()
    }

    /// Whether a new connection is also a new server, with none of the old one's state in memory.
    pub(super) fn has_process(&self) -> bool {
        self.current
            .as_ref()
            .is_some_and(|it| it.client.process().is_some())
    }

    /// The revision that a server check has asked for, if it is not the usual one.
    pub(super) fn changed_revision(&self) -> Option<Revision> {
        let revision = self.changed_builder.as_ref()?.options.revision;
        revision.filter(|_| revision != self.builder.options.revision)
    }

    /// The client, which is connected first if it must be.
    pub(super) async fn client(&mut self) -> Result<Client, Error> {
        if let Some(current) = &self.current {
            return Ok(current.client.clone());
        }
        if let Some(error) = &self.lost {
            return Err(error.clone());
        }
        let mut outcome = self.open().await;
        if self.changed_builder.is_some() || self.connections == 0 {
            return outcome;
        }
        for _ in 0..RECONNECTS {
            if outcome
                .as_ref()
                .is_err_and(|error| !matches!(error, Error::Timeout(_)))
            {
                sleep(RECONNECT_INTERVAL).await;
                outcome = self.open().await;
            }
        }
        self.lost = outcome.as_ref().err().cloned();
        outcome
    }

    /// The request whose answer was being waited for when the run was ended, and for how long.
    pub(super) fn unanswered(&self) -> Option<(&Request, Duration)> {
        let (request, sent) = self.unanswered.as_ref()?;
        Some((request, sent.elapsed()))
    }

    pub(super) fn is_lost(&self) -> bool {
        self.lost.is_some()
    }

    async fn open(&mut self) -> Result<Client, Error> {
        // The list is new, so that nothing of an old connection can get into it.
        self.deviations = Arc::default();
        let deviations = self.deviations.clone();
        let builder = self
            .changed_builder
            .as_ref()
            .unwrap_or(&self.builder)
            .clone();
        let builder = builder.observer(move |event: &Event<'_>| {
            let mut deviations = deviations.lock();
            if let Event::Deviation(deviation) = event
                && deviations.len() < MAX_DEVIATIONS
            {
                deviations.push((*deviation).clone());
            }
        });
        let client = (self.connect)(builder).await?;
        if self.connections == 0 {
            // Later connections need not look for these again.
            self.builder.options.revision = Some(client.revision());
            self.builder.options.transport = Some(client.transport());
            self.masker = client.journal().masker().clone();
        }
        self.connections += 1;
        if self.lists_tools {
            // The client checks results by the schemas in this list.
            _ = client.list_tools().await;
        }
        let deviations = self.take_deviations();
        self.opening_deviations.extend(deviations);
        self.current = Some(Current {
            client: client.clone(),
            history: VecDeque::new(),
            renewed: HashMap::new(),
        });
        Ok(client)
    }

    /// Ends the connection. The next request makes a new one.
    pub(super) async fn disconnect(&mut self) {
        let Some(Current { client, .. }) = self.current.take() else {
            return;
        };
        for unchecked in client.journal().unchecked().iter().map(ToString::to_string) {
            if !self.unchecked.contains(&unchecked) {
                self.unchecked.push(unchecked);
            }
        }
        let process = client.process();
        let wait = if process.is_some() {
            EXIT_WAIT
        } else {
            DELETE_WAIT
        };
        _ = timeout(wait, client.close()).await;
        client.connection().abort();
        // The next process may need a port or a lock that this one holds.
        if let Some(process) = process {
            process.ended().await;
        }
        self.deviations = Arc::default();
    }

    /// Makes the next connections with a changed builder.
    pub(super) async fn change_builder(
        &mut self,
        change: impl FnOnce(ClientBuilder) -> ClientBuilder,
    ) {
        self.disconnect().await;
        self.changed_builder = Some(change(self.builder.clone()));
    }

    /// Goes back to the usual builder.
    pub(super) async fn restore_builder(&mut self) {
        if self.changed_builder.take().is_some() {
            self.disconnect().await;
        }
    }

    /// The deviations since this was last called, other than the ambient ones.
    pub(super) fn take_deviations(&mut self) -> Vec<Deviation> {
        let mut deviations = std::mem::take(&mut *self.deviations.lock());
        deviations.retain(|it| {
            !self
                .ambient
                .contains(&(it.rule(), causes::of_deviation(it)))
        });
        deviations
    }

    /// From now on, passes over every deviation of this rule and cause.
    pub(super) fn mark_ambient(&mut self, rule: &'static str, cause: String) {
        self.ambient.insert((rule, cause));
    }

    /// Sends `request`, and waits for at most `patience`. It fails if it cannot connect.
    pub(super) async fn send(
        &mut self,
        request: &Request,
        patience: Duration,
    ) -> Result<Trial, Error> {
        let client = self.client().await?;
        let mut prerequisites = Vec::new();
        let renewed = self.renew(&client, request, 0, &mut prerequisites).await;
        self.unanswered = Some((request.clone(), Instant::now()));
        let mut trial = self.exchange(&client, renewed, patience).await;
        self.unanswered = None;
        trial.prerequisites = prerequisites;

        let tally = self.tallies.entry(request.subject().clone()).or_default();
        tally.calls += 1;
        tally.successes += u64::from(trial.result().is_some() && request.breach().is_none());
        if !trial.is_unanswered() && request.breach().is_none() {
            tally.slowest = tally.slowest.max(Some(trial.elapsed));
        }
        if let Some(current) = &mut self.current {
            if current.history.len() == MAX_HISTORY {
                current.history.pop_front();
            }
            current.history.push_back(Sent {
                request: request.clone(),
                succeeded: trial.result().is_some(),
            });
        }
        Ok(trial)
    }

    async fn exchange(&mut self, client: &Client, request: Request, patience: Duration) -> Trial {
        let (watched, mut progress) = client.with_timeout(patience).with_progress();
        // With this, a raw request asks for a task where its tool needs one.
        let (watched, _task_states) = watched.with_task_states();
        let is_tool_call = request.method() == method::CALL_TOOL;
        let sender = if is_tool_call {
            watched
        } else {
            client.with_timeout(patience)
        };
        self.questions.take_was_asked();
        let started = Instant::now();
        let mut last_progress = None;
        let answer = {
            let mut answer = std::pin::pin!(sender.request(request.method(), request.params()));
            loop {
                tokio::select! {
                    answer = &mut answer => break answer,
                    Ok(_) = progress.recv() => last_progress = Some(started.elapsed()),
                }
            }
        };
        let limits = &client.connection().options().limits;
        let outcome = answer.and_then(|json| {
            json.check_decodable(limits)?;
            if is_tool_call
                && let Ok(result) = json.decode::<CallToolResult>()
                && result.is_error()
            {
                return Err(Error::Tool(result));
            }
            // A number beyond the floats is all that can fail here, and is no fault.
            Ok(json.decode().unwrap_or_default())
        });
        let is_task_running =
            matches!(&outcome, Err(Error::Timeout(it)) if it.is_of_running_task());
        Trial {
            deviations: self.take_deviations(),
            elapsed: started.elapsed(),
            process: client.process(),
            was_progressing: is_task_running
                || last_progress.is_some_and(|time| time > patience / 2),
            was_asked: self.questions.take_was_asked(),
            connection: self.connections,
            ..Trial::new(request, outcome)
        }
    }

    /// Waits for `settle`, and then adds to `trial` what the server has done since it answered.
    pub(super) async fn watch(&mut self, trial: &mut Trial, settle: Duration) {
        let Some(client) = self.current.as_ref().map(|current| current.client.clone()) else {
            return;
        };
        if trial.is_unanswered() {
            return;
        }
        if !settle.is_zero() {
            sleep(settle).await;
        }
        if (self.answers_ping || client.is_closed())
            && let Err(error) = client.ping().await
            && means_no_answer(&error)
        {
            trial.outcome = Err(error);
            trial.failed_afterwards = true;
        }
        trial.process = client.process();
        trial.deviations.extend(self.take_deviations());
    }
}
