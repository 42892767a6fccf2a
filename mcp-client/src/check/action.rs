//! The action through which a scenario runs a check.

use std::collections::HashMap;

use async_trait::async_trait;
use mcp_testkit_core::{Masker, Rule, findings::Finding, text};
use serde_json::Value;

use super::{builder::Check, report::Report, rules::rule_names, settings::ACTION};
use crate::{
    actions::{Action, Context, Parameter, Sample, Values},
    client::ClientBuilder,
    error::Error,
    form,
    target::Target,
};

/// The name in the context of the reports so far. Tests that differ only in their rule and their
/// subject share one run.
const REPORTS: &str = "mcpCheckReports";
type Reports = HashMap<String, Report>;

/// The parameters that change what a run does.
const RUN_PARAMETERS: &[&str] = &[
    "calls",
    "tool",
    "skip_tool",
    "value",
    "host",
    "allow",
    "seed",
    "budget",
    "timeout",
];

pub(crate) struct CheckAction;

#[async_trait]
impl Action for CheckAction {
    fn name(&self) -> &str {
        ACTION
    }

    fn description(&self) -> &str {
        "Checks the scenario's server on connections of its own, and fails on an error."
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![
            Parameter::new("rule", "Fail only on the errors of this rule."),
            Parameter::new(
                "subject",
                "Fail only on those of this tool, prompt or resource.",
            ),
            Parameter::new("calls", "Which tools are called: read-only, all or none."),
            Parameter::new("tool", "A tool to call.").repeatable(),
            Parameter::new("skip_tool", "A tool not to call.").repeatable(),
            Parameter::new("value", "A value to try first, as NAME=VALUE.").repeatable(),
            Parameter::new("host", "A host whose limits are errors.").repeatable(),
            Parameter::new("allow", "Findings to set aside, as RULE or RULE:NAME.").repeatable(),
            Parameter::new("seed", "The seed of the random inputs."),
            Parameter::new("budget", "How long the run may take."),
            Parameter::new("timeout", "How long a silence is a hang."),
        ]
    }

    async fn run(&self, context: &mut Context, values: &Values) -> Result<Sample, Error> {
        let rule = values.get("rule");
        let known = || rule_names().chain(Rule::all().map(Rule::name));
        if let Some(rule) = rule.filter(|rule| known().all(|it| it != *rule)) {
            let choices = text::choices(rule, "the rules", known());
            return Err(Error::usage(format_args!(
                "there is no rule {rule:?}; {choices}"
            )));
        }
        let subject = values.all("subject").next();
        let report = report_of(context, values).await?;
        let is_meant = |finding: &&Finding| {
            rule.is_none_or(|it| it == finding.rule())
                && subject.is_none_or(|it| it == finding.subject().name())
        };
        let mut errors = report.errors().filter(is_meant);
        Ok(match errors.next() {
            Some(first) => {
                Sample::failure(first.rule().to_owned(), on_one_line(first, errors.count()))
            }
            None if report.was_interrupted() => {
                let message = format!(
                    "the check did not come to its end: {}",
                    report.unreached().join("; ")
                );
                Sample::failure(Sample::UNKNOWN_ERROR, message)
            }
            None => Sample::success("the check found no such error"),
        })
    }
}

fn on_one_line(finding: &Finding, others: usize) -> String {
    let mut line = format!("{}: {}", finding.subject(), finding.message());
    if let Some(arguments) = finding.arguments() {
        line += &format!(", with the arguments {arguments}");
    }
    if others > 0 {
        line += &format!("; and {others} more error(s)");
    }
    line
}

async fn report_of(context: &mut Context, values: &Values) -> Result<Report, Error> {
    let Some(target) = context.get::<Target>(Context::TARGET).cloned() else {
        return Err(Error::usage(format_args!(
            "{ACTION} needs a \"server\" in the file, or a target"
        )));
    };
    let given = RUN_PARAMETERS
        .iter()
        .map(|name| Vec::from_iter(values.all(name)));
    let key = format!("{target} {:?}", Vec::from_iter(given));
    let mut reports: Reports = context.remove(REPORTS).unwrap_or_default();
    let report = match reports.get(&key) {
        Some(report) => report.clone(),
        None => {
            configure(context.builder.clone(), values)?
                .run(target)
                .await?
        }
    };
    reports.insert(key, report.clone());
    context.insert(REPORTS, reports);
    Ok(report)
}

fn configure(mut builder: ClientBuilder, values: &Values) -> Result<Check, Error> {
    // What a check provokes and is asked is its own matter, and not the scenario's.
    builder.options.observers.clear();
    builder.options.handler = None;
    if let Some(timeout) = values.get("timeout") {
        builder = builder.timeout(form::timeout(timeout)?);
    }
    let mut check = match values.get("calls") {
        None | Some("read-only") => Check::new(),
        Some("all") => Check::new().call_all_tools(),
        Some("none") => Check::new().call_no_tools(),
        Some(other) => {
            return Err(Error::usage(format_args!(
                "calls is read-only, all or none, not {other:?}"
            )));
        }
    };
    check = values.all("tool").fold(check, Check::tool);
    check = values.all("skip_tool").fold(check, Check::skip_tool);
    check = values.all("allow").fold(check, Check::allow);
    for host in values.all("host") {
        check = check.host(host.parse().map_err(Error::usage)?);
    }
    for written in values.all("value") {
        let pair = written.split_once('=');
        let (name, text) = pair.ok_or_else(|| Error::usage("a value is written as NAME=VALUE"))?;
        if text.contains(Masker::MASK) {
            return Err(Error::usage(format_args!(
                "the value of {name:?} is masked; put the real one in its place"
            )));
        }
        check = check.value(name.trim(), text.parse::<Value>().unwrap_or(text.into()));
    }
    if let Some(seed) = values.get("seed") {
        check = check.seed(
            seed.parse()
                .map_err(|_| Error::usage("the seed is a whole number"))?,
        );
    }
    if let Some(budget) = values.get("budget") {
        check = check.budget(text::parse_duration(budget).map_err(Error::usage)?);
    }
    Ok(check.client(builder))
}
