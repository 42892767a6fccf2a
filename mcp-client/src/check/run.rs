//! One run, from the first connection to the report.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
    time::Duration,
};

use mcp_testkit_core::{findings::Subject, model::Tool, text};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    calls,
    definitions::{
        offerings::{Prompts, Resources},
        tools::ToolDefinitions,
    },
    link::{Connect, Link},
    memory::Memory,
    opening,
    options::Options,
    probes,
    report::{Report, ToolSummary, list_names, notes_about},
    reproduce::CommandLine,
    request::{CallableTool, has_hint},
    rules,
    server::{Server, Setup},
    server_check::{self, ServerCheck},
    settings::Settings,
    symptoms,
    tool_run::ToolRun,
    value_source::Argument,
};
use crate::error::Error;

/// All that outlives the work of a run, which is dropped where the budget ends it.
struct Run {
    options: Options,
    server: Server,
    tool_runs: Vec<ToolRun>,
    /// The tools that get no calls, each with the reason.
    skipped: Vec<(String, String)>,
    /// The server checks that have not come to their end, the next one last.
    checks_left: Vec<Arc<dyn ServerCheck>>,
    has_listed: bool,
    /// Whether the budget has ended before the first call of a tool, or while a call was overdue,
    /// which may have been a hang.
    is_cut_short: bool,
    /// The names of given values that no argument has had so far.
    unused_values: Arc<Mutex<BTreeSet<String>>>,
}

pub(super) async fn run(
    options: Options,
    connect: Connect,
    command_line: CommandLine,
    url: Option<String>,
    stop: impl Future<Output = ()>,
) -> Result<Report, Error> {
    let started = Instant::now();
    let mut run = Run::new(options, connect, command_line, url);
    let outcome = tokio::select! {
        outcome = run.connect_and_work() => Some(outcome),
        () = stop => None,
    };
    let is_lost = run.server.link.is_lost();
    run.server.disconnect().await;
    let mut is_interrupted = outcome.is_none() || !run.has_listed || run.is_cut_short;
    match outcome {
        Some(Err(error)) if is_lost => {
            is_interrupted = true;
            run.server.note_unreached(format_args!(
                "the server could not be reached again: {error}"
            ));
        }
        // The deviation that has ended the handshake is a finding by now.
        Some(Err(Error::Deviation(_))) if run.server.ledger.count() > 0 => {}
        Some(Err(error)) => return Err(error),
        Some(Ok(())) => {}
        None => run.server.note_unreached("the run was interrupted"),
    }
    Ok(run.into_report(started.elapsed(), is_interrupted))
}

impl Run {
    fn new(
        options: Options,
        connect: Connect,
        mut command_line: CommandLine,
        url: Option<String>,
    ) -> Self {
        if options.seed != 0 {
            command_line.add_check_flag(format!("--seed={}", options.seed));
        }
        for host in &options.hosts {
            command_line.add_check_flag(format!("--host={host}"));
        }
        for (name, value) in &options.values {
            command_line.add_check_flag(format!("--value={name}={value}"));
        }
        let memory = Arc::new(Memory::default());
        let mut sources = options.sources.clone();
        sources.push(memory.clone());
        let names = options.values.iter().map(|(name, _)| name.clone());
        let unused_values = Arc::new(Mutex::new(BTreeSet::from_iter(names)));
        let unused = unused_values.clone();
        sources.push(Arc::new(move |argument: &Argument<'_>| {
            unused.lock().retain(|name| !argument.is_named(name));
            Vec::new()
        }));
        let setup = Setup {
            call_checks: [symptoms::built_in(), options.call_checks.clone()].concat(),
            sources,
            command_line,
            pinned_revision: options.client.options.revision,
            url,
            budget: options.budget,
            on_progress: options.on_progress.clone(),
        };
        let server = Server::new(setup, Link::new(connect, options.client.clone(), memory));
        for (name, value) in &options.values {
            server.note_secrets(name, value);
        }

        let hosts = options.hosts.clone();
        let mut checks: Vec<Arc<dyn ServerCheck>> = vec![
            Arc::new(ToolDefinitions { hosts }),
            Arc::new(Resources),
            Arc::new(Prompts),
        ];
        checks.extend(options.server_checks.iter().cloned().chain(probes::all()));
        checks.sort_by_key(|check| check.follows_calls());
        checks.reverse();
        Self {
            options,
            server,
            tool_runs: Vec::new(),
            skipped: Vec::new(),
            checks_left: checks,
            has_listed: false,
            is_cut_short: false,
            unused_values,
        }
    }

    async fn connect_and_work(&mut self) -> Result<(), Error> {
        self.server.show_progress("connecting");
        self.server.client().await?;
        let budget = self.options.budget;
        // The last quarter is kept for the checks that follow the calls.
        let end_of_calls = Instant::now() + budget * 3 / 4;
        match tokio::time::timeout(budget, self.work(end_of_calls)).await {
            Ok(outcome) => outcome,
            Err(_) => {
                let overdue = self.server.link.unanswered().filter(|(request, waited)| {
                    *waited
                        > self
                            .server
                            .short_patience(request.subject())
                            .min(budget / 4)
                        && !symptoms::waits_on_purpose(request)
                });
                let waiting = overdue
                    .map(|(request, _)| format!(", with no answer yet from {}", request.subject()));
                self.is_cut_short = waiting.is_some() || !self.has_got_to_the_calls();
                self.server.note_unreached(format_args!(
                    "the budget of {budget:?} has run out{}",
                    waiting.unwrap_or_default()
                ));
                Ok(())
            }
        }
    }

    /// Whether the definitions are checked and, if any tool is to be called, one has been.
    fn has_got_to_the_calls(&self) -> bool {
        let was_called = |run: &ToolRun| {
            let tool = Subject::Tool(run.tool.definition.name().to_owned());
            self.server.link.tally(&tool).calls > 0
        };
        self.checks_left.iter().all(|check| check.follows_calls())
            && (self.tool_runs.is_empty() || self.tool_runs.iter().any(was_called))
    }

    async fn work(&mut self, end_of_calls: Instant) -> Result<(), Error> {
        opening::ping(&mut self.server).await?;
        opening::list_tools(&mut self.server).await?;
        self.choose_tools().await?;
        self.has_listed = true;
        self.run_checks(false).await?;
        let mut calls = calls::Calls {
            server: &mut self.server,
            runs: &mut self.tool_runs,
            deadline: end_of_calls,
        };
        calls.run().await?;
        self.is_cut_short = Instant::now() >= end_of_calls && !self.has_got_to_the_calls();
        // The checks that follow must not meet these faults again, and take them for their own.
        let Server {
            good_calls, ledger, ..
        } = &mut self.server;
        let lasting = [rules::BREAKS_LATER_CALLS, rules::CRASH];
        good_calls.retain(|call| {
            let is_first = self
                .tool_runs
                .iter()
                .filter_map(|run| run.good_call.as_ref())
                .any(|good| good.request.is_same_as(call));
            is_first || !lasting.iter().any(|rule| ledger.has(rule, call.subject()))
        });
        self.run_checks(true).await
    }

    async fn run_checks(&mut self, follow_calls: bool) -> Result<(), Error> {
        while let Some(check) = self
            .checks_left
            .last()
            .filter(|it| it.follows_calls() == follow_calls)
            .cloned()
        {
            server_check::run(&mut self.server, &*check).await?;
            self.checks_left.pop();
        }
        Ok(())
    }

    async fn choose_tools(&mut self) -> Result<(), Error> {
        let revision = self.server.client().await?.revision();
        let mut tools = self.server.tools.clone();
        for name in self
            .options
            .named_tools
            .iter()
            .chain(&self.options.skipped_tools)
        {
            // Where the list has failed, that finding says more.
            let has_list = !tools.is_empty() || self.server.ledger.count() == 0;
            if has_list && !tools.iter().any(|tool| tool.name() == name) {
                let known = list_names(tools.iter().map(Tool::name));
                return Err(Error::usage(format_args!(
                    "the server lists no tool {name:?}; it has {known}"
                )));
            }
        }
        let mut seen = HashSet::new();
        tools.retain(|tool| seen.insert(tool.name().to_owned()));
        // A tool that deletes would take away what the others need to get past "not found".
        tools.sort_by_key(|tool| {
            (
                !has_hint(tool, "readOnlyHint"),
                has_hint(tool, "destructiveHint"),
            )
        });
        for definition in tools {
            match self.options.labeller_for(&definition, revision) {
                Ok(labeller) => self.tool_runs.push(ToolRun::new(
                    CallableTool {
                        definition,
                        labeller,
                    },
                    self.options.seed,
                )),
                Err(reason) => self.skipped.push((definition.name().to_owned(), reason)),
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    fn into_report(mut self, elapsed: Duration, interrupted: bool) -> Report {
        let masker = self.server.masker();
        let safe = |text: &str| text::printable(&masker.mask_known(text)).into_owned();
        let mut tools = Vec::new();
        let mut seen = HashSet::new();
        for tool in self
            .server
            .tools
            .iter()
            .filter(|tool| seen.insert(tool.name()))
        {
            let tally = self
                .server
                .link
                .tally(&Subject::Tool(tool.name().to_owned()));
            let run = self
                .tool_runs
                .iter()
                .find(|run| run.tool.definition.name() == tool.name());
            let skipped = self.skipped.iter().find(|(name, _)| name == tool.name());
            let reason = match (run, skipped) {
                (Some(run), _) => run.shortfall(),
                (None, Some((_, reason))) => Some(reason.clone()),
                (None, None) => Some("the run ended before its turn".to_owned()),
            };
            tools.push(ToolSummary {
                name: masker.mask_known(tool.name()).into_owned(),
                calls: tally.calls,
                successes: tally.successes,
                skipped: tally.calls == 0,
                reason: reason.map(|reason| safe(&masker.mask(&reason))),
            });
        }

        if !self.checks_left.is_empty() {
            let names = Vec::from_iter(self.checks_left.iter().rev().map(|check| check.name()));
            self.server.note_unreached(format_args!(
                "no time or no server was left to check {}",
                names.join(", ")
            ));
        }
        for name in self.unused_values.lock().iter() {
            self.server.note_unreached(format_args!(
                "the value for {name:?} was not used: no argument that was tried has this name"
            ));
        }
        let mut unreached = notes_about(&tools);
        unreached.extend(
            self.server
                .ledger
                .notes()
                .iter()
                .chain(&self.server.link.unchecked)
                .map(|it| safe(it)),
        );
        let mut report = Report {
            seed: self.options.seed,
            findings: Vec::new(),
            tools,
            unreached,
            allowed: Vec::new(),
            interrupted,
            elapsed,
            settings: Settings::of(&self.options, &masker),
        };
        let findings = self
            .server
            .ledger
            .findings()
            .into_iter()
            .map(|it| it.masked(&masker));
        report.set_findings(findings.collect(), &self.options.allowances);
        report
    }
}
