//! `mcp-testkit check-client`: puts a client through every fault.

use std::{ffi::OsString, path::PathBuf, sync::Arc, time::Duration};

use clap::Args;
use mcp_testkit_core::text::parse_duration;
use mcp_testkit_listener::{
    Listener, MocksFile, RawJson, Revision, Sweep, journal::Event, sweep::SweepReport,
};
use tokio::sync::Notify;

use crate::{
    bridge::BRIDGE_HEADER,
    client_process::ClientProcess,
    failure::Failure,
    interrupt::unless_interrupted,
    notes::print_note,
    orphans,
    output::{check_outputs, print_json, print_text, write_output},
};

#[derive(Args)]
pub(crate) struct CheckClient {
    /// The mocks file, against which the client succeeds
    #[arg(long, value_name = "FILE")]
    mocks: PathBuf,
    /// How long the client may take to reach a fault, and again to end after it
    #[arg(long, default_value = "30s", value_parser = parse_duration)]
    timeout: Duration,
    /// Set aside this rule's findings, or those under one fault; repeatable, or with commas
    #[arg(long, value_name = "RULE[:FAULT]", value_delimiter = ',')]
    allow: Vec<String>,
    /// Run only this case, such as reset@call, or those of this fault; repeatable, or with commas
    #[arg(long, value_name = "FAULT[@PLACE]", value_delimiter = ',')]
    case: Vec<String>,
    /// Have the mock speak only this revision; repeatable
    #[arg(long, value_name = "REVISION")]
    protocol: Vec<Revision>,
    /// How many copies of the client may run at once [default: 40]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// The client, after `--`. It gets the mock's URL as {url} and as MCP_URL, and that of HTTP+SSE
    /// as {sse_url} and MCP_SSE_URL. If it spawns its server, have it spawn `mcp-testkit bridge {url}`
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl CheckClient {
    pub(crate) async fn run(self) -> Result<(), Failure> {
        check_outputs(&[("--junit", &self.junit)], [&self.mocks])?;
        let inherited = orphans::adopt();
        let outcome = unless_interrupted(async { self.report(&self.sweep().await?) }).await;
        orphans::kill_all(&inherited);
        outcome
    }

    async fn sweep(&self) -> Result<SweepReport, Failure> {
        let bridge_seen = Arc::new(Notify::new());
        let sweep = self.configure(bridge_seen.clone())?;
        sweep.check_names().map_err(Failure::usage)?;
        print_note("Running the client once with no fault, and then once for each case.");
        let own_words = self.own_words();
        let client = |is_bridged| ClientProcess {
            command: &self.command,
            own_words: &own_words,
            is_bridged,
        };
        tokio::select! {
            biased;
            () = bridge_seen.notified() => {}
            report = sweep.run_client(client(false)) => return Ok(report),
        }
        Ok(sweep.run_client(client(true)).await)
    }

    fn configure(&self, bridge_seen: Arc<Notify>) -> Result<Sweep, Failure> {
        let mut builder = MocksFile::load(&self.mocks)?.configure(Listener::builder());
        if !self.protocol.is_empty() {
            builder = builder.revisions(self.protocol.iter().copied());
        }
        builder = builder.observer(move |event: &Event<'_>| {
            if matches!(event, Event::Message(entry) if entry.header(BRIDGE_HEADER).is_some()) {
                bridge_seen.notify_one();
            }
        });
        let mut sweep = Sweep::with_listener(move || builder.clone()).timeout(self.timeout);
        if let Some(jobs) = self.jobs {
            sweep = sweep.jobs(jobs.into());
        }
        for rule in &self.allow {
            sweep = sweep.allow(rule);
        }
        for case in &self.case {
            sweep = sweep.only(case);
        }
        Ok(sweep)
    }

    fn own_words(&self) -> Vec<String> {
        let timeout = humantime::format_duration(self.timeout)
            .to_string()
            .replace(' ', "");
        let mut words = Vec::from(["mcp-testkit", "check-client", "--mocks"].map(str::to_owned));
        words.extend([
            self.mocks.display().to_string(),
            "--timeout".to_owned(),
            timeout,
        ]);
        for revision in &self.protocol {
            words.extend(["--protocol".to_owned(), revision.to_string()]);
        }
        if let Some(jobs) = self.jobs {
            words.extend(["--jobs".to_owned(), jobs.to_string()]);
        }
        words
    }

    fn report(&self, report: &SweepReport) -> Result<(), Failure> {
        if self.json {
            print_json(RawJson::encode(report).map_err(Failure::incomplete)?)?;
        } else if !report.cases().is_empty() {
            print_text(report)?;
        }
        write_output(&self.junit, || report.to_junit())?;
        match (report.errors().count(), report.why_stopped()) {
            (0, None) => Ok(()),
            (0, Some(why)) => Err(Failure::incomplete(format_args!(
                "the sweep has stopped: {why}"
            ))),
            (count, _) => Err(Failure::check(format_args!(
                "the sweep found {count} error(s)"
            ))),
        }
    }
}
