//! Writes the shell command that shows a finding again.

use std::time::Duration;

use mcp_testkit_core::{
    Masker, Revision,
    findings::{Reproduction, Subject},
    method,
};

use super::request::Request;
use crate::{
    hooks::Options,
    target::{Place, Target},
};

/// The timeout of the command where no flag sets it.
pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// The parts of a command that are the same for all findings of a run.
#[derive(Clone, Default)]
pub(super) struct CommandLine {
    /// What stands before the program, already quoted.
    environment: String,
    /// The words that name the server. With none, no command can be written.
    target: Vec<String>,
    flags: Vec<String>,
    /// The flags that only `check` takes.
    check_flags: Vec<String>,
}

impl CommandLine {
    pub(super) fn of_words(target: Vec<String>) -> Self {
        Self {
            target,
            ..Self::default()
        }
    }

    pub(super) fn of_target(target: &Target) -> Self {
        let masker = target.masker();
        let mut line = Self::default();
        line.add_headers(&target.headers, &masker);
        line.flags
            .extend(target.transport.map(|kind| format!("--transport={kind}")));
        let command = match &target.place {
            Place::Url(url) => {
                line.target = vec!["--url".to_owned(), masker.mask(url)];
                return line;
            }
            Place::InProcess(_) => return line,
            Place::Command(command) => command,
        };
        if let Some(folder) = &command.folder {
            line.environment = format!("cd {} && ", shell_words::quote(&folder.to_string_lossy()));
        }
        let (mut removed, mut set) = (Vec::new(), Vec::new());
        for (name, value) in &command.env {
            let name = name.to_string_lossy();
            match value {
                Some(value) => set.push(format!(
                    "{name}={}",
                    masker.mask_named(&name, &value.to_string_lossy())
                )),
                None => removed.extend(["-u".to_owned(), name.into_owned()]),
            }
        }
        if !command.env.is_empty() {
            line.environment += &format!("env {} ", shell_words::join([removed, set].concat()));
        }
        line.target.push("--".to_owned());
        for word in [&command.program].into_iter().chain(&command.args) {
            line.target.push(masker.mask(&word.to_string_lossy()));
        }
        line
    }

    /// Adds the flags that make the command's client like one with these `options`.
    pub(super) fn add_options(&mut self, options: &Options) {
        self.add_headers(&options.headers, &options.masker);
        if let Some(value) = &options.authorization {
            self.add_headers(
                &[("Authorization".to_owned(), value.clone())],
                &options.masker,
            );
        }
        if let Some(kind) = options.transport {
            self.flags.retain(|flag| !flag.starts_with("--transport="));
            self.flags.push(format!("--transport={kind}"));
        }
        let base_url = options
            .base_url
            .as_deref()
            .map(|url| options.masker.mask(url));
        self.flags
            .extend(base_url.map(|url| format!("--base-url={url}")));
        if let Some(timeout) = options
            .timeout
            .filter(|timeout| *timeout != DEFAULT_TIMEOUT)
        {
            self.flags.push(match timeout.subsec_millis() {
                0 => format!("--timeout={}s", timeout.as_secs()),
                _ => format!("--timeout={}ms", timeout.as_millis()),
            });
        }
    }

    pub(super) fn add_check_flag(&mut self, flag: String) {
        self.check_flags.push(flag);
    }

    fn add_headers(&mut self, headers: &[(String, String)], masker: &Masker) {
        for (name, value) in headers {
            let value = masker.mask_named(name.trim(), value.trim());
            self.flags
                .extend(["--header".to_owned(), format!("{name}: {value}")]);
        }
    }

    /// The command that sends `request` alone.
    pub(super) fn call(&self, request: &Request, revision: Option<Revision>) -> Reproduction {
        let mut words = vec!["call".to_owned(), request.method().to_owned()];
        let mut json = Some(request.params()).filter(|params| !params.is_null());
        if let Some(key) = method::run_name_key(request.method()) {
            let name = request.params()[key].as_str().unwrap_or_default();
            // The command would take such a name for a flag, or would trim it.
            if name.is_empty() || name.starts_with('-') || name.trim() != name {
                return self.check([request.subject()], revision);
            }
            words.push(name.to_owned());
            json = request.arguments();
        } else if json.is_some() && request.method().ends_with("/list") {
            // The command follows a list's cursors by itself, and so takes none.
            return self.check([], revision);
        }
        if let Some(json) = json {
            words.extend(["--arguments".to_owned(), json.to_string()]);
        }
        words.push("--strict".to_owned());
        Reproduction {
            command: self.with_target(words, revision),
            request: Some(request.to_json()),
            calls_tools: request.method() == method::CALL_TOOL,
            revision,
        }
    }

    /// The command that runs the check again, and calls only the tools among `subjects`.
    pub(super) fn check<'a>(
        &self,
        subjects: impl IntoIterator<Item = &'a Subject>,
        revision: Option<Revision>,
    ) -> Reproduction {
        let mut words = vec!["check".to_owned(), "--calls=none".to_owned()];
        for subject in subjects {
            let flag = format!("--tool={}", subject.name());
            if matches!(subject, Subject::Tool(_)) && !words.contains(&flag) {
                words.push(flag);
            }
        }
        let calls_tools = words.iter().any(|word| word.starts_with("--tool="));
        words.extend(self.check_flags.iter().cloned());
        Reproduction {
            command: self.with_target(words, revision),
            request: None,
            calls_tools,
            revision,
        }
    }

    fn with_target(&self, mut words: Vec<String>, revision: Option<Revision>) -> Option<String> {
        if self.target.is_empty() {
            return None;
        }
        words.extend(revision.map(|revision| format!("--protocol={revision}")));
        words.extend(self.flags.iter().chain(&self.target).cloned());
        let quoted = Vec::from_iter(words.iter().map(|word| quote(word)));
        Some(format!(
            "{}mcp-testkit {}",
            self.environment,
            quoted.join(" ")
        ))
    }
}

/// Quotes `word` for a shell. The name of a flag needs no quotes, and reads better without.
fn quote(word: &str) -> String {
    let is_flag = |name: &str| {
        name.starts_with("--") && name.chars().all(|c| c == '-' || c.is_ascii_lowercase())
    };
    match word.split_once('=') {
        Some((name, value)) if is_flag(name) => format!("{name}={}", shell_words::quote(value)),
        _ => shell_words::quote(word).into_owned(),
    }
}
