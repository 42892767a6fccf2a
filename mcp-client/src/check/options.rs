//! The options of a run, and which tools they let it call.

use std::{sync::Arc, time::Duration};

use mcp_testkit_core::{Revision, findings::Allowance, model::Tool};
use serde_json::Value;

use super::{
    call_check::CallCheck, definitions::hosts::Host, inputs::label::Labeller, request::has_hint,
    server::OnProgress, server_check::ServerCheck, value_source::ValueSource,
};
use crate::client::ClientBuilder;

const NOT_READ_ONLY: &str = "it is not marked `readOnlyHint`; `--tool NAME` or `--calls all` calls it (in Rust, `tool` or `call_all_tools`)";

/// Which tools are called where none is named.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Calls {
    ReadOnly,
    All,
    None,
}

/// What `Check` collects. Each field is documented at the method that sets it.
#[derive(Clone)]
pub(super) struct Options {
    pub(super) client: ClientBuilder,
    pub(super) calls: Calls,
    pub(super) named_tools: Vec<String>,
    pub(super) skipped_tools: Vec<String>,
    pub(super) seed: u64,
    pub(super) budget: Duration,
    pub(super) hosts: Vec<Host>,
    pub(super) allowances: Vec<Allowance>,
    /// The values among the `sources` that a flag can give too.
    pub(super) values: Vec<(String, Value)>,
    pub(super) sources: Vec<Arc<dyn ValueSource>>,
    pub(super) call_checks: Vec<Arc<dyn CallCheck>>,
    pub(super) server_checks: Vec<Arc<dyn ServerCheck>>,
    pub(super) on_progress: Option<OnProgress>,
}

impl Options {
    /// The validators of a tool that may be called, or else why it is skipped.
    pub(super) fn labeller_for(&self, tool: &Tool, revision: Revision) -> Result<Labeller, String> {
        let is_among = |names: &[String]| names.iter().any(|name| name == tool.name());
        let is_chosen = if self.named_tools.is_empty() {
            self.calls != Calls::None
        } else {
            is_among(&self.named_tools)
        };
        if !is_chosen || is_among(&self.skipped_tools) {
            return Err("it was left out on request".to_owned());
        }
        if self.named_tools.is_empty()
            && self.calls == Calls::ReadOnly
            && !has_hint(tool, "readOnlyHint")
        {
            return Err(NOT_READ_ONLY.to_owned());
        }
        Labeller::new(tool.input_schema().unwrap_or(&Value::Bool(true)), revision)
            .map_err(|error| format!("no input can be labelled by its schema: {error}"))
    }
}
