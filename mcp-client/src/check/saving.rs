//! Writing the errors of a run as a scenario that fails until they are mended.

use std::path::Path;

use mcp_testkit_core::{
    Masker, Rule,
    findings::{Finding, Subject},
    json::{Node, is_yaml_name},
    method,
    text::printable,
};
use serde_json::{Value, json};

use super::{
    report::Report,
    rules,
    settings::{ACTION, Member, Settings, written_duration},
};
use crate::target::{Place, Target};

const DESCRIPTION: &str =
    "Written by mcp-testkit check. Each test fails until its error is mended.";

/// The members of one test, and those of its one step.
struct Test {
    members: Vec<Member>,
    step: Vec<Member>,
}

impl Report {
    /// The text of a scenario with a test for each error, or `None` if there is no error. It is
    /// YAML or JSON, as the name of the `file` that it is meant for says.
    ///
    /// An error that one call shows becomes that call. For any other, the test runs the check again.
    pub fn to_scenario(&self, file: impl AsRef<Path>) -> Option<String> {
        let (file, settings) = (file.as_ref(), &self.settings);
        let tests = Vec::from_iter(self.errors().map(|finding| test_of(finding, settings)));
        let mut top = vec![("version", json!(1)), ("description", json!(DESCRIPTION))];
        let server = settings
            .target
            .as_ref()
            .and_then(|target| server_entry(target, file));
        top.extend(server.map(|entry| ("server", entry)));
        top.extend(
            settings
                .revision
                .map(|revision| ("protocol", json!(revision))),
        );
        if tests.is_empty() {
            return None;
        }
        Some(match is_yaml_name(&file.to_string_lossy()) {
            true => to_yaml(&top, &tests),
            false => to_json(&top, &tests),
        })
    }

    /// Whether `file` is one that [`to_scenario`](Self::to_scenario) has written.
    #[doc(hidden)]
    pub fn has_written(file: &Node) -> bool {
        file.get("description").and_then(Node::as_str) == Some(DESCRIPTION)
    }
}

fn test_of(finding: &Finding, settings: &Settings) -> Test {
    // A test's name has no way to hold `{{` as it is.
    let name = format!("{}: {}", finding.rule(), finding.subject()).replace("{{", "{ {");
    let mut members = vec![
        ("name", json!(name)),
        ("description", json!(finding.message())),
    ];
    let mut step = match call_step(finding, settings) {
        Some(step) => {
            let rule = finding.rule().parse::<Rule>().ok();
            members.extend(rule.map(|rule| ("strict", json!(rule.name()))));
            step
        }
        None => check_step(finding, settings),
    };
    if step
        .iter()
        .any(|(_, value)| value.to_string().contains("{{"))
    {
        step.push(("literal", json!(true)));
    }
    Test { members, step }
}

/// The step that shows `finding`, if one call does so at once and can be written down whole.
fn call_step(finding: &Finding, settings: &Settings) -> Option<Vec<Member>> {
    let reproduction = finding.reproduction();
    let (request, expectation) = (reproduction.request.as_ref()?, finding.expectation()?);
    if reproduction.revision != settings.revision || request.to_string().contains(Masker::MASK) {
        return None;
    }
    let params = &request["params"];
    let (call, arguments) = match request["method"].as_str()? {
        method::CALL_TOOL => (("tool", params["name"].clone()), &params["arguments"]),
        method::READ_RESOURCE => (("resource", params["uri"].clone()), &Value::Null),
        // The step `prompt` would turn each argument into a string.
        other => (("method", json!(other)), params),
    };
    let mut step = vec![call];
    match arguments {
        Value::Null => {}
        Value::Object(_) => step.push(("arguments", arguments.clone())),
        _ => return None,
    }
    if finding.rule() == rules::HANG {
        step.extend(
            settings
                .timeout
                .map(|timeout| ("timeout", written_duration(timeout))),
        );
    }
    let mut expectation = expectation.clone();
    if request["method"] == method::CALL_TOOL {
        // A check asks each tool for progress, and a step does so only if it expects any count.
        expectation["progress"] = json!({ "min": 0 });
    }
    step.push(("expect", expectation));
    Some(step)
}

/// The step that runs the check as it ran, or with no calls if `finding` needs none.
fn check_step(finding: &Finding, settings: &Settings) -> Vec<Member> {
    let mut step = vec![("action", json!(ACTION)), ("rule", json!(finding.rule()))];
    if *finding.subject() != Subject::Server {
        step.push(("subject", json!(finding.subject().name())));
    }
    if finding.reproduction().calls_tools {
        step.extend(settings.calls.iter().cloned());
    } else {
        step.push(("calls", json!("none")));
    }
    step.extend(settings.general.iter().cloned());
    step.extend(
        settings
            .timeout
            .map(|timeout| ("timeout", written_duration(timeout))),
    );
    step
}

/// The `server` of a scenario in `file`, unless that would have to hold a secret, a header, a
/// variable or a placeholder. Then the target must be given again.
fn server_entry(target: &Target, file: &Path) -> Option<Value> {
    let mut entry = match &target.place {
        Place::Url(url) if target.headers.is_empty() => json!({ "url": url }),
        Place::Command(command) if command.env.is_empty() => {
            let words = [&command.program].into_iter().chain(&command.args);
            let words: Vec<_> = words.map(|word| word.to_str()).collect::<Option<_>>()?;
            let mut entry = json!({ "command": words });
            // A scenario's server runs in the folder of its file.
            let folder =
                std::path::absolute(command.folder.as_deref().unwrap_or(Path::new("."))).ok()?;
            if std::path::absolute(file).ok()?.parent() != Some(&folder) {
                entry["cwd"] = folder.to_str()?.into();
            }
            entry
        }
        _ => return None,
    };
    if let Some(transport) = target.transport {
        entry["type"] = transport.as_str().into();
    }
    let text = entry.to_string();
    let is_plain =
        target.masker().mask(&text) == text && !text.contains("${") && !text.contains("{{");
    is_plain.then_some(entry)
}

/// Any JSON on one line is YAML too, once the characters that YAML forbids are escaped.
fn written(value: &Value) -> String {
    let mut text = printable(&value.to_string()).into_owned();
    for c in ['\u{2028}', '\u{2029}', '\u{feff}', '\u{fffe}', '\u{ffff}'] {
        text = text.replace(c, &format!("\\u{:04x}", u32::from(c)));
    }
    text
}

fn to_yaml(top: &[Member], tests: &[Test]) -> String {
    let lines = |members: &[Member], indent: &str| {
        let lines = members
            .iter()
            .map(|(key, value)| format!("{key}: {}", written(value)));
        Vec::from_iter(lines).join(&format!("\n{indent}"))
    };
    let mut text = format!("{}\ntests:\n", lines(top, ""));
    for test in tests {
        let (members, step) = (lines(&test.members, "    "), lines(&test.step, "        "));
        text += &format!("  - {members}\n    steps:\n      - {step}\n");
    }
    text
}

fn to_json(top: &[Member], tests: &[Test]) -> String {
    let joined = |members: &[Member], separator: &str| {
        let members = members
            .iter()
            .map(|(key, value)| format!("\"{key}\": {}", written(value)));
        Vec::from_iter(members).join(separator)
    };
    let tests = tests.iter().map(|test| {
        let (members, step) = (joined(&test.members, ",\n      "), joined(&test.step, ", "));
        format!("    {{\n      {members},\n      \"steps\": [{{ {step} }}]\n    }}")
    });
    let (top, tests) = (joined(top, ",\n  "), Vec::from_iter(tests).join(",\n"));
    format!("{{\n  {top},\n  \"tests\": [\n{tests}\n  ]\n}}\n")
}
