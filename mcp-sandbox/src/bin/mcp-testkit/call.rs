//! `mcp-testkit call`: makes one call, and prints its result.

use std::{
    io::{self, Read},
    path::PathBuf,
};

use clap::Args;
use mcp_testkit_client::{
    Arguments, Client, Error, Masker, Operation, Party, RawJson, model::LogLevel,
};
use mcp_testkit_core::{json::Node, method};

use crate::{
    failure::Failure, findings::Findings, form::FormAnswer, journal::JournalFlag,
    notes::print_note, notifications, opening::Opening, output::print_readable_json, suggestions,
    target::TargetFlags,
};

#[derive(Args)]
pub(crate) struct Call {
    /// tools/list, tools/call, resources/list, resources/read, prompts/list, prompts/get, ping or
    /// any other
    method: String,
    /// The tool, prompt or URI where the method needs one, then arguments; a value may be JSON
    #[arg(value_name = "NAME | name=value")]
    words: Vec<String>,
    /// All arguments as one JSON object, which is sent as it is; @FILE reads it from a JSON or YAML
    /// file, and @- from standard input
    #[arg(long, value_name = "JSON | @FILE")]
    arguments: Option<String>,
    /// Fill in a form that the server shows; repeatable. Or write accept, decline or cancel
    #[arg(long, value_name = "name=value")]
    answer: Vec<String>,
    /// Ask for the log messages of this level and above, such as debug or error
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<LogLevel>,
    #[command(flatten)]
    journal: JournalFlag,
    #[command(flatten)]
    target: TargetFlags,
}

/// The call that the flags describe.
struct Request<'a> {
    operation: Operation,
    /// The tool, prompt or resource.
    name: Option<&'a str>,
    arguments: RawJson,
}

impl Call {
    pub(crate) async fn run(self) -> Result<(), Failure> {
        let arguments_file = self.arguments_file().map(PathBuf::from);
        self.journal
            .check(self.target.config.iter().chain(&arguments_file))?;
        let request = self.request()?;
        let findings = Findings::about(Party::Server);
        let outcome = self.call_and_print(&request, &findings).await;
        findings.judge(outcome, self.target.strict)
    }

    async fn call_and_print(
        &self,
        request: &Request<'_>,
        findings: &Findings,
    ) -> Result<(), Failure> {
        let opening = Opening::new();
        let mut builder = self.target.builder(findings)?.check_schemas();
        builder = builder
            .observer(opening.clone())
            .observer(notifications::print);
        // A log message may repeat a secret among the arguments.
        let masker = Masker::new().learning();
        masker.learn(request.arguments.as_str());
        builder = builder.masker(masker);
        if !self.answer.is_empty() {
            builder = builder.handler(FormAnswer::parse(&self.answer)?);
        }
        let connected = builder.connect(self.target.target()?).await;
        let client = self.journal.save_on_failure(connected, &opening)?;
        let outcome = self.call(&client, request).await;
        let (method, name) = (self.method.trim(), request.name.unwrap_or_default());
        let hints = suggestions::about(&client, method, name, &request.arguments, &outcome).await;
        client.close().await;
        for hint in hints {
            print_note(format_args!("note: {hint}"));
        }
        // The journal is saved whatever happened, but the call's own failure is reported first.
        let saved = self.journal.save(client.journal());
        match outcome {
            Ok(result) => print_readable_json(result)?,
            Err(error) => {
                if let Error::Tool(result) = &error {
                    print_readable_json(result.clone().into())?;
                }
                return Err(error.into());
            }
        }
        saved
    }

    /// What runs on the server is asked for its progress and its logs.
    async fn call(&self, client: &Client, request: &Request<'_>) -> Result<RawJson, Error> {
        if request.name.is_none() {
            return request.operation.run(client).await;
        }
        // A stateless server sends none unasked, and asking it takes no request of its own.
        let is_free =
            client.revision().is_stateless() && client.server_capabilities().has("logging");
        if let Some(level) = self.log_level.or(is_free.then_some(LogLevel::Debug)) {
            client.logs(level).await?;
        }
        let (watched, _progress) = client.with_progress();
        let (watched, mut task_states) = watched.with_task_states();
        let mut running = std::pin::pin!(request.operation.run(&watched));
        let print = |task| notifications::print_task(&task, client.journal().masker());
        let outcome = loop {
            tokio::select! {
                Ok(task) = task_states.recv() => print(task),
                outcome = &mut running => break outcome,
            }
        };
        task_states.drain().into_iter().for_each(print);
        outcome
    }

    fn request(&self) -> Result<Request<'_>, Failure> {
        let (name, words) = match self.words.split_first() {
            Some((first, rest)) if self.is_name(first) => (Some(first.as_str()), rest),
            _ => (None, self.words.as_slice()),
        };
        let (operation, arguments) = match self.json_arguments()? {
            Some(_) if !words.is_empty() => {
                return Err(Failure::usage(
                    "give the arguments either as name=value or with --arguments",
                ));
            }
            Some(json) => (
                Operation::with_json(&self.method, name, json.clone())?,
                json,
            ),
            None => {
                let arguments = Arguments::parse_any_text(words)?;
                let json = arguments.to_json();
                (Operation::new(&self.method, name, arguments)?, json)
            }
        };
        Ok(Request {
            operation,
            name,
            arguments,
        })
    }

    fn arguments_file(&self) -> Option<&str> {
        self.arguments.as_deref()?.trim().strip_prefix('@')
    }

    /// What `--arguments` gives.
    fn json_arguments(&self) -> Result<Option<RawJson>, Failure> {
        let json = match (self.arguments_file(), &self.arguments) {
            (Some("-"), _) => {
                let input = io::stdin().take(Node::MAX_BYTES as u64);
                let text = io::read_to_string(input).map_err(|error| {
                    Failure::usage(format_args!("cannot read standard input: {error}"))
                })?;
                Node::parse("standard input", &text)?.to_raw()
            }
            (Some(file), _) => Node::read(file)?.to_raw(),
            (None, Some(json)) => json.parse().map_err(|error| {
                Failure::usage(format_args!("--arguments is not JSON: {error}"))
            })?,
            (None, None) => return Ok(None),
        };
        Ok(Some(json))
    }

    /// Whether the first word names the tool, prompt or resource.
    fn is_name(&self, word: &str) -> bool {
        match method::run_name_key(self.method.trim()) {
            None => false,
            // A URI may hold `=`.
            Some("uri") => true,
            Some(_) if self.arguments.is_some() => true,
            // Here a word with `=` or a JSON object is an argument, and the name was forgotten.
            Some(_) => !word.contains('=') && !word.trim_start().starts_with('{'),
        }
    }
}
