//! Which servers a run connects to, and where they are.

use std::sync::Arc;

use crate::{
    client::ClientBuilder,
    error::Error,
    scenario::{
        plan::{DEFAULT_SERVER, Plan, Step},
        values::scope::Scope,
    },
    target::Target,
};

/// A plan, with the targets that replace some of its servers. Cloning is cheap.
#[derive(Clone)]
pub(in crate::scenario) struct Servers {
    pub(in crate::scenario) plan: Arc<Plan>,
    /// Each with the name of the server that it replaces, or with none for the default one.
    pub(in crate::scenario) given: Arc<Vec<(Option<String>, Target)>>,
}

impl Servers {
    fn given_target(&self, position: usize) -> Option<&Target> {
        let is_for_it = |name: &Option<String>| match name {
            None => position == DEFAULT_SERVER,
            name => *name == self.plan.servers[position].name,
        };
        let (_, target) = self.given.iter().rev().find(|(name, _)| is_for_it(name))?;
        Some(target)
    }

    fn steps_of(&self, position: usize) -> impl Iterator<Item = &Step> {
        self.plan
            .all_steps()
            .filter(move |step| step.server == position)
    }

    fn is_described(&self, position: usize) -> bool {
        self.plan.servers[position].entry.is_some() || self.given_target(position).is_some()
    }

    /// Whether any step would go to a target that is given for the default server.
    pub(in crate::scenario) fn takes_a_default(&self) -> bool {
        let first = self.steps_of(DEFAULT_SERVER).next();
        first.is_some_and(|step| !step.connects())
    }

    /// The positions of the servers that a user connects to before its setup.
    pub(in crate::scenario) fn to_connect(&self) -> Vec<usize> {
        let is_needed = |&position: &usize| {
            self.is_described(position) && self.steps_of(position).next().is_some()
        };
        (0..self.plan.servers.len()).filter(is_needed).collect()
    }

    /// Where the server at `position` is, for the user whose variables are `scope`.
    pub(in crate::scenario) fn target(
        &self,
        position: usize,
        scope: &Scope,
    ) -> Result<Target, Error> {
        if let Some(target) = self.given_target(position) {
            return Ok(target.clone());
        }
        match self.plan.servers[position].target(scope) {
            Some(target) => target.map_err(Error::usage),
            None => Err(Error::usage("no server is named")),
        }
    }

    /// The options for the server at `position`. Credentials and the like are meant for the
    /// default server if there is one, and must not reach any other.
    pub(super) fn builder_for(&self, position: usize, common: &ClientBuilder) -> ClientBuilder {
        let mut builder = common.clone();
        if position != DEFAULT_SERVER && self.is_described(DEFAULT_SERVER) {
            let options = &mut builder.options;
            options.headers.clear();
            options.authorization = None;
            options.credentials = None;
            options.base_url = None;
            options.transport = None;
        }
        builder
    }

    /// Fails if a step has no server to go to, or if a server's entry has a mistake.
    pub(in crate::scenario) fn check(&self) -> Result<(), Error> {
        self.check_given()?;
        let scope = self.plan.scope_of(0);
        for position in self.to_connect() {
            self.target(position, &scope)?;
        }
        Ok(())
    }

    /// Fails if a target is missing, or if one is given that would not be used.
    pub(super) fn check_given(&self) -> Result<(), Error> {
        let file = &self.plan.file;
        for (name, _) in self.given.iter() {
            if name.is_none() && !self.takes_a_default() {
                return Err(Error::usage(format_args!(
                    "{file}: the target would not be used, since the file connects by itself \
                     or names a server in each step"
                )));
            }
            if let Some(name) = name
                && !self
                    .plan
                    .servers
                    .iter()
                    .any(|it| it.name.as_ref() == Some(name))
            {
                return Err(Error::usage(format_args!("{file} has no server {name:?}")));
            }
        }
        // An action may connect, so only a request that comes before any is sure to lack a client.
        if let Some(step) = self.steps_of(DEFAULT_SERVER).next()
            && step.action().is_none()
            && !self.is_described(DEFAULT_SERVER)
        {
            return Err(Error::usage(format_args!(
                "{}: this step has no server to go to; give a target, or write \"server\" in the file",
                step.location
            )));
        }
        Ok(())
    }
}
