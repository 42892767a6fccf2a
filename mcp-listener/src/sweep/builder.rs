//! A sweep's options, and the ways to start one.

use std::{fmt, num::NonZeroUsize, sync::Arc, thread, time::Duration};

use mcp_testkit_core::{BoxError, Party, Rule, findings::Allowance, text};
use tokio::{io::DuplexStream, sync::Semaphore, time::Instant};

use super::{
    catalog::{self, FaultRow, QUIRKS},
    client::SweptClient,
    closure::ClosureClient,
    plan::Place,
    report::SweepReport,
    run::{MakeListener, Runner},
    schedule::Schedule,
    verdict::RULES,
};
use crate::{
    host::{Listener, ListenerBuilder},
    mock::Fixture,
    reply::Fault,
};

/// A client with no timeouts hangs in about this many cases, which then take one timeout in all.
const DEFAULT_JOBS: usize = 40;

/// Puts a client through every fault that its transport allows. Needs the feature `sweep`.
///
/// The client must survive what the specification allows. It may fail on the rest, but must not
/// hang, panic, or send a call again that may have run.
///
/// ```
/// use std::time::Duration;
/// use mcp_testkit_client::{Client, Error};
/// use mcp_testkit_listener::{Mock, Reply, Sweep};
///
/// async fn weather(url: String) -> Result<String, Error> {
///     let client = Client::builder().timeout(Duration::from_secs(2)).connect(url).await?;
///     Ok(client.call_tool("get_weather", ()).await?.text())
/// }
///
/// # #[tokio::main] async fn main() {
/// let mocks = Mock::tool("get_weather").respond(Reply::text("18 °C"));
/// Sweep::new(mocks).only("reset").run(weather).await.assert_clean();
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Sweep {
    listener: Arc<MakeListener>,
    faults: Vec<FaultRow>,
    only: Vec<String>,
    allowed: Vec<String>,
    timeout: Duration,
    jobs: usize,
}

impl Sweep {
    /// A sweep against these mocks. Each run counts their calls anew, but all share what their
    /// responders hold; for responders with state, use [`with_listener`](Self::with_listener).
    #[track_caller]
    pub fn new(mocks: impl Into<Fixture>) -> Self {
        let builder = Listener::builder().mount(mocks);
        Self::with_listener(move || builder.clone())
    }

    /// A sweep that calls `listener` for the options and the mocks of each run.
    pub fn with_listener(listener: impl Fn() -> ListenerBuilder + Send + Sync + 'static) -> Self {
        Self {
            listener: Arc::new(listener),
            faults: catalog::faults(),
            only: Vec::new(),
            allowed: Vec::new(),
            timeout: Duration::from_secs(30),
            jobs: DEFAULT_JOBS,
        }
    }

    /// How long the client may take to reach the fault, and again to end after it; 30 seconds by
    /// default. It must be longer than the client's own timeouts.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// How many runs may go on at once; 40 by default. Only two for each core are starting at any
    /// time.
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.jobs = jobs.max(1);
        self
    }

    /// Runs only this case, as in `reset@call`, or the cases of this fault. Repeat it for several.
    pub fn only(mut self, case: &str) -> Self {
        self.only.push(case.to_owned());
        self
    }

    /// Sets aside the findings of a rule, as in `hang`, or of a rule under one fault, as in
    /// `hang:wrongId`.
    pub fn allow(mut self, rule: &str) -> Self {
        self.allowed.push(rule.to_owned());
        self
    }

    /// Also tries `fault`, in place of any other of this name. [`Fault::is_legal`] says whether the
    /// client must survive it.
    pub fn fault(mut self, name: &str, fault: Fault) -> Self {
        self.faults.retain(|row| row.name != name);
        self.faults.push(FaultRow {
            name: name.to_owned(),
            fault,
            is_endless_list: false,
        });
        self
    }

    /// Checks the names given to [`only`](Self::only) and [`allow`](Self::allow). A sweep does so
    /// too, and then stops.
    ///
    /// # Errors
    ///
    /// With the first that is unknown.
    pub fn check_names(&self) -> Result<(), BoxError> {
        self.cases_to_run()?;
        self.allowances()?;
        Ok(())
    }

    /// Sweeps a client of Streamable HTTP, which `client` runs against the URL that it is given.
    /// `Ok` is success, and its value is compared between runs by its `Debug` text.
    ///
    /// Each run has a thread and a tokio runtime of its own. A panic counts as a crash unless it is
    /// in a task that the client has spawned and does not await.
    pub async fn run<F, Fut, T, E>(&self, client: F) -> SweepReport
    where
        F: Fn(String) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<T, E>>,
        T: fmt::Debug,
        E: fmt::Display,
    {
        let (argument, closure) = (Listener::url, Arc::new(client));
        self.run_client(ClosureClient { argument, closure }).await
    }

    /// Like [`run`](Self::run), with the URL of HTTP+SSE.
    pub async fn run_sse<F, Fut, T, E>(&self, client: F) -> SweepReport
    where
        F: Fn(String) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<T, E>>,
        T: fmt::Debug,
        E: fmt::Display,
    {
        let (argument, closure) = (Listener::sse_url, Arc::new(client));
        self.run_client(ClosureClient { argument, closure }).await
    }

    /// Like [`run`](Self::run), with a stream that stands for a server's standard input and output.
    pub async fn run_stream<F, Fut, T, E>(&self, client: F) -> SweepReport
    where
        F: Fn(DuplexStream) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<T, E>>,
        T: fmt::Debug,
        E: fmt::Display,
    {
        let (argument, closure) = (Listener::connect, Arc::new(client));
        self.run_client(ClosureClient { argument, closure }).await
    }

    /// Sweeps a client that is run in a way of your own.
    pub async fn run_client(&self, client: impl SweptClient) -> SweepReport {
        let started = Instant::now();
        let mut report = self
            .try_run(&client)
            .await
            .unwrap_or_else(SweepReport::stopped);
        report.elapsed = started.elapsed();
        report
    }

    async fn try_run(&self, client: &dyn SweptClient) -> Result<SweepReport, String> {
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let schedule = Schedule {
            runner: Runner {
                client,
                listener: &*self.listener,
                timeout: self.timeout,
                starting: Semaphore::new(2 * cores),
            },
            faults: &self.faults,
            only: self.cases_to_run()?,
            allowances: self.allowances()?,
            jobs: self.jobs,
        };
        schedule.run().await
    }

    fn cases_to_run(&self) -> Result<Vec<String>, String> {
        let mut names = Vec::new();
        for written in &self.only {
            let Some((fault, place)) = written.split_once('@') else {
                names.push(self.fault_name(written)?);
                continue;
            };
            let places = Place::OF_REQUESTS
                .into_iter()
                .chain([Place::Task, Place::Server]);
            let places: Vec<_> = places.map(|place| place.to_string()).collect();
            let place = find_name(place, "place", places.iter().map(String::as_str))?;
            names.push(format!("{}@{place}", self.fault_name(fault)?));
        }
        Ok(names)
    }

    fn allowances(&self) -> Result<Vec<Allowance>, String> {
        let mut allowances = Vec::new();
        for written in &self.allowed {
            let (rule, fault) = match written.split_once(':') {
                Some((rule, fault)) => (rule, format!(":{}", self.fault_name(fault)?)),
                None => (written.as_str(), String::new()),
            };
            let of_protocol = Rule::all().filter(|rule| rule.party() != Party::Server);
            let rules = RULES.into_iter().chain(of_protocol.map(Rule::name));
            allowances.push(Allowance::new(&(find_name(rule, "rule", rules)? + &fault)));
        }
        Ok(allowances)
    }

    fn fault_name(&self, written: &str) -> Result<String, String> {
        let faults = self.faults.iter().map(|row| row.name.as_str());
        find_name(
            written,
            "fault",
            faults.chain(QUIRKS.iter().map(|row| row.name)),
        )
    }
}

/// The one of `known` that is meant, whether it is written as in Rust or as in a file.
fn find_name<'a>(
    written: &str,
    kind: &str,
    known: impl Iterator<Item = &'a str>,
) -> Result<String, String> {
    let letters = |name: &str| name.trim().replace(['-', '_'], "").to_lowercase();
    let known: Vec<_> = known.collect();
    match known.iter().find(|name| letters(name) == letters(written)) {
        Some(name) => Ok((*name).to_owned()),
        None => {
            let choices = text::choices(written, &format!("the {kind}s"), known);
            Err(format!("there is no {kind} {written:?}; {choices}"))
        }
    }
}

impl fmt::Debug for Sweep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sweep")
            .field("timeout", &self.timeout)
            .field("jobs", &self.jobs)
            .field("only", &self.only)
            .field("allowed", &self.allowed)
            .finish_non_exhaustive()
    }
}
