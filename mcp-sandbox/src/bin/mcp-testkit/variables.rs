//! The `--var` flag, which `test` and `load` share.

use clap::Args;
use mcp_testkit_client::scenario::{Scenario, ScenarioBuilder};

use crate::failure::Failure;

#[derive(Args)]
pub(crate) struct VariableFlags {
    /// Set a variable of the scenario; repeatable
    #[arg(long, value_name = "name=value")]
    var: Vec<String>,
}

impl VariableFlags {
    pub(crate) fn builder(&self) -> Result<ScenarioBuilder, Failure> {
        let mut builder = Scenario::builder();
        for written in &self.var {
            // The error does not quote it, since it may be a secret that lacks its name.
            let (name, value) = written
                .split_once('=')
                .ok_or_else(|| Failure::usage("a --var has no `=`; write it as name=value"))?;
            builder = builder.variable(name, value);
        }
        Ok(builder)
    }
}
