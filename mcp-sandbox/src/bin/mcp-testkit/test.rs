//! `mcp-testkit test`: runs scenarios as regression suites.

use std::{path::PathBuf, pin::pin};

use clap::Args;
use mcp_testkit_client::{
    RawJson,
    scenario::{Report, Scenario, Status, TestResult},
};
use mcp_testkit_core::text::printable;

use crate::{
    failure::Failure,
    interrupt::interruption,
    mask::MaskFlags,
    notes::print_note,
    output::{check_outputs, print_json, print_text, write_output},
    target::{TargetFlags, with_all_revisions},
    variables::VariableFlags,
};

#[derive(Args)]
#[command(
    mut_group("server_place", |group| group.required(false)),
    mut_arg("protocol", with_all_revisions),
    mut_arg("strict", |flag| flag.help("Fail a test in which the server breaks a rule of the protocol")),
)]
pub(crate) struct Test {
    /// Scenarios in YAML or JSON, or folders of them. A target replaces their `server`
    #[arg(required = true, value_name = "FILE_OR_FOLDER")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    variables: VariableFlags,
    /// Run only the tests whose names have this text in them, in any case
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    mask: MaskFlags,
    #[command(flatten)]
    target: TargetFlags,
}

impl Test {
    pub(crate) async fn run(self) -> Result<(), Failure> {
        let scenarios = self.scenarios()?;
        let inputs = scenarios.iter().flat_map(Scenario::files);
        check_outputs(
            &[("--junit", &self.junit)],
            inputs.chain(&self.target.config),
        )?;
        let report = self.run_all(&scenarios).await?;
        if self.json {
            print_json(RawJson::encode(&report).map_err(Failure::incomplete)?)?;
        } else {
            for note in &report.notes {
                print_text(format_args!("note: {note}"))?;
            }
            print_text(format_args!("\n{}", report.summary()))?;
        }
        write_output(&self.junit, || report.to_junit())?;
        judge(&report)
    }

    /// Reads and checks all files, so that a mistake in the last is found before the first runs.
    fn scenarios(&self) -> Result<Vec<Scenario>, Failure> {
        let builder = self.variables.builder()?.masker(self.mask.masker()?);
        let target = self.target.optional_target()?;
        if let Some(word) = self
            .paths
            .iter()
            .skip(1)
            .find(|path| target.is_none() && !path.exists())
        {
            let word = printable(&word.to_string_lossy()).into_owned();
            return Err(Failure::usage(format_args!(
                "{word} is no file or folder; a server's command goes after `--`"
            )));
        }
        let loaded = builder.load_all(&self.paths)?;
        let is_target_taken = loaded.iter().any(Scenario::takes_a_server);
        let mut client = self
            .target
            .allow
            .configure_client(self.target.connection_builder()?);
        if self.target.strict {
            client = client.strict();
        }
        let mut scenarios = Vec::new();
        for mut scenario in loaded {
            match &target {
                Some(_) if is_target_taken && !scenario.takes_a_server() => {
                    let name = printable(scenario.name());
                    print_note(format_args!(
                        "note: {name} has its own servers, and does not use the target"
                    ));
                }
                Some(target) => scenario = scenario.server(target.clone()),
                None => {}
            }
            if self.target.wants_all_revisions() {
                scenario = scenario.in_all_revisions();
            }
            if !self.json {
                scenario = scenario.on_result(print_result);
            }
            scenario.check()?;
            scenarios.push(
                scenario
                    .client(client.clone())
                    .filter(self.filter.as_deref().unwrap_or_default()),
            );
        }
        Ok(scenarios)
    }

    async fn run_all(&self, scenarios: &[Scenario]) -> Result<Report, Failure> {
        let mut interrupted = pin!(interruption()?);
        let mut report = Report::default();
        for scenario in scenarios {
            if scenarios.len() > 1 && !self.json {
                print_text(printable(scenario.name()))?;
            }
            let mut is_interrupted = false;
            let stop = async {
                interrupted.as_mut().await;
                is_interrupted = true;
            };
            report.merge(scenario.run_until(stop).await);
            if is_interrupted {
                break;
            }
        }
        Ok(report)
    }
}

fn print_result(result: &TestResult) {
    // If this cannot be written, neither can the summary, and that is reported.
    if result.status != Status::Skipped {
        _ = print_text(result);
    }
}

fn judge(report: &Report) -> Result<(), Failure> {
    let has_failed_step = |test: &TestResult| test.failures.iter().any(|it| it.step.is_some());
    if report.incomplete && !report.tests.iter().any(has_failed_step) {
        return Err(Failure::incomplete("the run did not come to its end"));
    }
    match report.count(Status::Failed) {
        0 if report.passed() => Ok(()),
        0 => Err(Failure::check("no test ran, as --filter matches none")),
        count => Err(Failure::check(format_args!("{count} test(s) failed"))),
    }
}
