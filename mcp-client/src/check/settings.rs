//! The options of a run, as the parameters of the action that runs it again.

use std::time::Duration;

use mcp_testkit_core::{Masker, Revision};
use serde_json::{Value, json};

use super::options::{Calls, Options};
use crate::target::Target;

/// The name of the action that runs a check in a scenario.
pub(super) const ACTION: &str = "MCP_CHECK";

/// The key of a step in a scenario, and its value.
pub(super) type Member = (&'static str, Value);

/// The options of a run that a file can hold.
#[derive(Clone)]
pub(super) struct Settings {
    pub(super) target: Option<Target>,
    pub(super) revision: Option<Revision>,
    pub(super) timeout: Option<Duration>,
    /// The parameters that count even if no tool is called.
    pub(super) general: Vec<Member>,
    /// The parameters that say which tools are called, and with what.
    pub(super) calls: Vec<Member>,
}

impl Settings {
    pub(super) fn of(options: &Options, masker: &Masker) -> Self {
        let calls = match options.calls {
            Calls::ReadOnly => "read-only",
            Calls::All => "all",
            Calls::None => "none",
        };
        let values = options.values.iter().map(|(name, value)| {
            let value = masker.mask_named(name, &value.to_string());
            format!("{name}={value}")
        });
        let mut general = vec![
            (
                "host",
                Value::from_iter(options.hosts.iter().map(ToString::to_string)),
            ),
            (
                "allow",
                Value::from_iter(options.allowances.iter().map(ToString::to_string)),
            ),
        ];
        let mut calls = vec![
            ("calls", json!(calls)),
            ("tool", json!(options.named_tools)),
            ("skip_tool", json!(options.skipped_tools)),
            ("value", Value::from_iter(values)),
            ("seed", json!(options.seed)),
            ("budget", written_duration(options.budget)),
        ];
        for members in [&mut general, &mut calls] {
            members.retain(|(_, value)| *value != json!([]));
        }
        Self {
            target: None,
            revision: options.client.options.revision,
            timeout: options.client.options.timeout,
            general,
            calls,
        }
    }
}

pub(super) fn written_duration(duration: Duration) -> Value {
    humantime::format_duration(duration).to_string().into()
}
