//! `mcp-testkit check`: finds a server's bugs with no test written.

use std::{path::PathBuf, time::Duration};

use clap::{Args, ValueEnum};
use indicatif::ProgressBar;
use mcp_testkit_client::{
    RawJson, Rule,
    check::{Check, Host, Report, rule_names},
};
use mcp_testkit_core::{findings::Allowance, json::Node, text::parse_duration};
use serde_json::Value;

use crate::{
    failure::Failure,
    interrupt::interruption,
    notes::print_note,
    output::{check_outputs, print_json, print_text, write_failure, write_output},
    rules::nearest_rule,
    target::TargetFlags,
};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Args)]
#[command(
    // A deviation always fails a check.
    mut_arg("strict", |flag| flag.hide(true)),
    mut_arg("allow", |flag| flag
        .value_name("RULE[:NAME]")
        .value_parser(parse_allowance)
        .help("Set aside this rule's findings, or those of one tool, prompt or resource; repeatable")),
    mut_arg("timeout", |flag| flag.help("How long connecting may take; a call that takes longer is a hang")),
)]
pub(crate) struct CheckServer {
    /// Which tools are called. A tool's own word that it is read-only can be wrong
    #[arg(long, default_value = "read-only", ignore_case = true)]
    calls: Calls,
    /// Call this tool even if it is not read-only, and none that is not named; repeatable
    #[arg(long, value_name = "NAME")]
    tool: Vec<String>,
    /// Never call this tool; repeatable
    #[arg(long, value_name = "NAME")]
    skip_tool: Vec<String>,
    /// A value to try first for the arguments of this name, or of TOOL.NAME; repeatable
    #[arg(long, value_name = "NAME=VALUE")]
    value: Vec<String>,
    /// The seed of the random inputs
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// How long the run may take once it has connected
    #[arg(long, default_value = "60s", value_parser = parse_duration)]
    budget: Duration,
    /// Fail on definitions that break claude, claude-code, codex, cursor, gemini, openai or vscode
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    host: Vec<Host>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the errors as a scenario for `test`, which fails until they are mended
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    target: TargetFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Calls {
    /// Those that are marked readOnlyHint
    ReadOnly,
    /// Every tool, with whatever effects it has
    All,
    /// No tool
    None,
}

impl CheckServer {
    pub(crate) async fn run(self) -> Result<(), Failure> {
        let outputs = [("--junit", &self.junit), ("--save", &self.save)];
        check_outputs(&outputs, &self.target.config)?;
        self.refuse_to_replace_a_suite()?;
        let report = run_with_progress(self.check()?, &self.target).await?;
        if self.json {
            print_json(RawJson::encode(&report).map_err(Failure::incomplete)?)?;
        } else {
            print_text(&report)?;
        }
        write_output(&self.junit, || report.to_junit())?;
        self.save(&report)?;
        match report.errors().count() {
            0 if report.was_interrupted() => {
                Err(Failure::incomplete("the check did not come to its end"))
            }
            0 => Ok(()),
            count => Err(Failure::check(format_args!(
                "the check found {count} error(s)"
            ))),
        }
    }

    /// `--save` replaces only what it has written before.
    fn refuse_to_replace_a_suite(&self) -> Result<(), Failure> {
        let has_content =
            |path: &&PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
        let Some(path) = self.save.as_ref().filter(has_content) else {
            return Ok(());
        };
        if Node::read(path).is_ok_and(|file| Report::has_written(&file)) {
            return Ok(());
        }
        Err(Failure::usage(format_args!(
            "--save would overwrite {}, which `check` has not written; name another file",
            path.display()
        )))
    }

    fn save(&self, report: &Report) -> Result<(), Failure> {
        let Some(path) = &self.save else {
            return Ok(());
        };
        let shown = path.display();
        let Some(scenario) = report.to_scenario(path) else {
            print_note(format_args!(
                "note: there is no error to save, so {shown} was not written"
            ));
            return Ok(());
        };
        // The earlier file has the tests of errors that are mended by now, and perhaps a user's edits.
        if let Some(earlier) = path
            .is_file()
            .then(|| std::fs::read(path).ok())
            .flatten()
            .filter(|it| !it.is_empty() && it != scenario.as_bytes())
        {
            let backup = path.with_added_extension("bak");
            std::fs::write(&backup, earlier).map_err(|error| write_failure(&backup, &error))?;
            print_note(format_args!(
                "note: the earlier tests are kept in {}",
                backup.display()
            ));
        }
        write_output(&self.save, || scenario)?;
        print_note(format_args!(
            "note: `mcp-testkit test {shown}` fails until the errors are mended"
        ));
        Ok(())
    }

    fn check(&self) -> Result<Check, Failure> {
        let mut check = match self.calls {
            Calls::ReadOnly => Check::new(),
            Calls::All => Check::new().call_all_tools(),
            Calls::None => Check::new().call_no_tools(),
        };
        for name in &self.tool {
            check = check.tool(name);
        }
        for name in &self.skip_tool {
            check = check.skip_tool(name);
        }
        for host in &self.host {
            check = check.host(*host);
        }
        for rule in &self.target.allow.allow {
            check = check.allow(rule);
        }
        for written in &self.value {
            // The error does not quote it, since it may be a secret that lacks its name.
            let (name, text) = written
                .split_once('=')
                .ok_or_else(|| Failure::usage("a --value has no `=`; write it as NAME=VALUE"))?;
            // The schema decides which reading is sent.
            let json = serde_json::from_str::<Value>(text).ok();
            let is_quoted = json.as_ref().is_some_and(Value::is_string);
            for value in json.into_iter().chain((!is_quoted).then(|| text.into())) {
                check = check.value(name.trim(), value);
            }
        }
        Ok(check
            .client(self.target.connection_builder()?)
            .reproduce_with(self.target.words()?)
            .seed(self.seed)
            .budget(self.budget))
    }
}

/// Runs the check until it ends or is interrupted. On a terminal it shows how far it has come.
async fn run_with_progress(mut check: Check, target: &TargetFlags) -> Result<Report, Failure> {
    let interrupted = interruption()?;
    let progress = ProgressBar::new_spinner();
    if !progress.is_hidden() {
        progress.enable_steady_tick(REDRAW_INTERVAL);
        let progress = progress.clone();
        check = check.on_progress(move |status| {
            let (calls, findings) = (status.calls, status.findings);
            progress.set_message(format!(
                "{calls} calls, {findings} findings; {}",
                status.activity
            ));
        });
    }
    let report = check
        .run_until(target.target()?, async { _ = interrupted.await })
        .await;
    progress.finish_and_clear();
    Ok(report?)
}

fn parse_allowance(written: &str) -> Result<String, String> {
    let all = || rule_names().chain(Rule::all().map(Rule::name));
    let allowance = Allowance::new(written);
    if all().any(|rule| rule == allowance.rule()) {
        return Ok(written.to_owned());
    }
    let nearest = nearest_rule(allowance.rule(), all());
    Err(format!("there is no such rule; the nearest is `{nearest}`"))
}
