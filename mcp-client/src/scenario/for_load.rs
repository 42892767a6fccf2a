//! What the load runner needs of a scenario.

use mcp_testkit_core::Masker;

use super::{
    plan::Call,
    run::under_load::{ScenarioUser, Seat},
    runnable::Scenario,
};
use crate::{client::ClientBuilder, error::Error, target::Target};

impl Scenario {
    /// The user in this seat, whose connections start from `builder`.
    pub(crate) fn user(&self, builder: ClientBuilder, seat: Seat) -> ScenarioUser {
        ScenarioUser::new(self.servers.clone(), builder, self.seed, seat)
    }

    /// Like [`check`](Self::check), and fails if no test can be drawn.
    pub(crate) fn check_for_load(&self) -> Result<(), Error> {
        self.servers.plan.check_weights()?;
        self.servers.check()
    }

    /// The servers of the first user.
    pub(crate) fn targets(&self) -> Vec<Target> {
        let scope = self.servers.plan.scope_of(0);
        let positions = self.servers.to_connect().into_iter();
        positions
            .filter_map(|it| self.servers.target(it, &scope).ok())
            .collect()
    }

    pub(crate) fn masker(&self) -> &Masker {
        &self.servers.plan.masker
    }

    /// The values in the steps of a path, whose unknown placeholders are sent as they are written.
    pub(crate) fn values_of_path(&self) -> Vec<&str> {
        let mut values = Vec::new();
        for step in self.servers.plan.all_steps() {
            if let Call::Path(step) = &step.call {
                values.extend(step.written_values());
            }
        }
        values
    }
}
