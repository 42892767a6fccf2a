//! The outcome of a functional run, for a person, a test and CI.

use std::fmt;

use mcp_testkit_core::{Revision, text::printable};
use serde::{Serialize, Serializer, ser::SerializeStruct};

use super::location::Location;

/// How many notes about a run as a whole are kept.
const MAX_NOTES: usize = 100;

/// What came of the tests of one or more scenarios. All its texts are masked and safe to print.
///
/// `Display` gives the failures and the counts, and `Serialize` what the command's `--json` prints.
#[derive(Clone, Default)]
#[non_exhaustive]
#[must_use = "a report fails nothing until it is asked, as with `assert_passed`"]
pub struct Report {
    /// Each test, and each row, in the order of the run. Connecting, the setup, the teardown and
    /// closing are among them if they failed.
    pub tests: Vec<TestResult>,
    /// What fails nothing and belongs to no test, such as a revision that was left out.
    pub notes: Vec<String>,
    /// Whether the run was interrupted or could not connect.
    pub incomplete: bool,
    /// How long the run took.
    pub seconds: f64,
}

/// One test, or one row of a test, in one revision. `Display` gives it with its failures and notes.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct TestResult {
    /// Its name, with the placeholders filled in.
    pub name: String,
    /// The main file of its scenario.
    pub scenario: String,
    /// The file that it stands in, which may be an included one.
    pub file: String,
    /// Its line there.
    pub line: usize,
    /// The revision, if the scenario ran in all.
    pub revision: Option<Revision>,
    /// The row that it ran with.
    pub row: Option<RowPlace>,
    /// How it ended.
    pub status: Status,
    /// How long it took.
    pub seconds: f64,
    /// Each expectation that its failed step missed.
    pub failures: Vec<Failure>,
    /// What fails nothing, such as a deviation in a run that is not strict.
    pub notes: Vec<String>,
}

/// How a test ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// All its steps held.
    Passed,
    /// A step did not hold.
    Failed,
    /// It did not run, because connecting or the setup had failed.
    Skipped,
}

/// Where the row of a test stands.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RowPlace {
    /// Its position among the rows, counted from 1.
    pub number: usize,
    /// The file that holds it.
    pub file: String,
    /// Its line there.
    pub line: usize,
    /// If the test failed, its cells as a JSON object, which is cut if it is long.
    pub cells: Option<String>,
}

/// One thing that went wrong. Long values are cut.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// What went wrong, on one line.
    pub message: String,
    /// The step, as in `tools/call search`.
    pub step: Option<String>,
    /// The file of the expectation, or else of the step.
    pub file: String,
    /// Its line there.
    pub line: usize,
    /// The text of that line.
    pub source: String,
    /// What was looked at: a JSONPath, or a word such as `logs`.
    pub path: Option<String>,
    /// What was expected there.
    pub expected: Option<String>,
    /// What was found there.
    pub actual: Option<String>,
    /// More to know about what was found.
    pub remark: Option<String>,
    /// The arguments that were sent.
    pub arguments: Option<String>,
}

impl Report {
    /// How many tests ended in this way.
    pub fn count(&self, status: Status) -> usize {
        self.tests
            .iter()
            .filter(|test| test.status == status)
            .count()
    }

    /// Whether the run came to its end, had a test, and every test passed.
    pub fn passed(&self) -> bool {
        !self.incomplete && !self.tests.is_empty() && self.count(Status::Passed) == self.tests.len()
    }

    /// Asserts that the run has [`passed`](Self::passed).
    ///
    /// # Panics
    ///
    /// If it has not, with each failure.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "the scenario failed\n\n{self}");
    }

    /// Adds the tests of another run.
    pub fn merge(&mut self, other: Self) {
        self.tests.extend(other.tests);
        other.notes.into_iter().for_each(|note| self.add_note(note));
        self.incomplete |= other.incomplete;
        self.seconds += other.seconds;
    }

    /// One line with the counts.
    pub fn summary(&self) -> String {
        if self.tests.is_empty() {
            return "no test ran".to_owned();
        }
        let mut line = format!(
            "{} passed, {} failed",
            self.count(Status::Passed),
            self.count(Status::Failed)
        );
        if self.count(Status::Skipped) > 0 {
            line += &format!(", {} skipped", self.count(Status::Skipped));
        }
        format!("{line} in {:.1} s", self.seconds)
    }

    pub(super) fn add_note(&mut self, note: String) {
        if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

impl TestResult {
    /// A test that has not run.
    pub(super) fn new(
        name: String,
        scenario: &str,
        location: &Location,
        revision: Option<Revision>,
    ) -> Self {
        Self {
            name,
            scenario: printable(scenario).into_owned(),
            file: printable(&location.file).into_owned(),
            line: location.line,
            revision,
            row: None,
            status: Status::Skipped,
            seconds: 0.0,
            failures: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Its name, with its revision if it has one.
    pub(super) fn full_name(&self) -> String {
        match self.revision {
            Some(revision) => format!("{} [{revision}]", self.name),
            None => self.name.clone(),
        }
    }
}

impl RowPlace {
    pub(super) fn new(number: usize, file: &str, line: usize, cells: Option<String>) -> Self {
        let file = printable(file).into_owned();
        Self {
            number,
            file,
            line,
            cells,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, .. } = self;
        match &self.step {
            Some(step) => write!(f, "{file}:{line}: {step}")?,
            None => write!(f, "{file}")?,
        }
        if self.expected.is_none() {
            write!(f, ": {}", self.message)?;
        }
        if !self.source.is_empty() {
            write!(f, "\n{line:>9} | {}", self.source)?;
        }
        let details = [
            ("path", &self.path),
            ("expected", &self.expected),
            ("actual", &self.actual),
            ("remark", &self.remark),
            ("arguments", &self.arguments),
        ];
        for (name, value) in details {
            if let Some(value) = value {
                write!(f, "\n{name:>9}: {value}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for TestResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.status {
            Status::Passed => "ok",
            Status::Failed => "FAILED",
            Status::Skipped => "skipped",
        };
        write!(f, "{status:7} {}", self.full_name())?;
        for failure in &self.failures {
            write!(f, "\n  {}", failure.to_string().replace('\n', "\n  "))?;
        }
        if let Some(RowPlace {
            number,
            file,
            line,
            cells: Some(cells),
        }) = &self.row
        {
            write!(
                f,
                "\n  {:>9}: {file}:{line}: {cells}",
                format!("row {number}")
            )?;
        }
        for note in &self.notes {
            write!(f, "\n  note: {note}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for test in &self.tests {
            if test.status == Status::Failed || !test.notes.is_empty() {
                writeln!(f, "{test}\n")?;
            }
        }
        for note in &self.notes {
            writeln!(f, "note: {note}")?;
        }
        f.write_str(&self.summary())
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut report = serializer.serialize_struct("Report", 5)?;
        report.serialize_field("passed", &self.passed())?;
        report.serialize_field("incomplete", &self.incomplete)?;
        report.serialize_field("seconds", &self.seconds)?;
        report.serialize_field("tests", &self.tests)?;
        report.serialize_field("notes", &self.notes)?;
        report.end()
    }
}
