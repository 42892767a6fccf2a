//! What one user has while it runs a scenario: its connections and its variables.

use std::{collections::HashSet, sync::Arc};

use futures_util::future::join_all;
use mcp_testkit_core::{
    Deviation, Limits, Masker, RawJson,
    journal::Event,
    model::{LogLevel, Tool},
};
use parking_lot::Mutex;

use super::{answerer::Answerer, servers::Servers};
use crate::{
    actions::Context,
    client::{Client, ClientBuilder, Events},
    error::Error,
    scenario::{
        expect::events::EventKind,
        plan::{DEFAULT_SERVER, Plan},
        values::scope::Scope,
    },
    target::Target,
};

/// How many deviations wait to be laid at a step. One of a further rule is always kept.
const MAX_WAITING_DEVIATIONS: usize = 10;
const MAX_UNLISTED_TOOLS: usize = 100;

pub(super) struct Session {
    pub(super) servers: Servers,
    /// The positions of the servers that it connects to by itself.
    pub(super) connected: Vec<usize>,
    pub(super) scope: Scope,
    /// It holds the clients, so that actions can reach them too.
    pub(super) context: Context,
    /// For each server, the name of its client in the context.
    client_names: Vec<String>,
    /// For each server, its log messages once they have been asked for.
    pub(super) logs: Vec<Option<Events<RawJson>>>,
    /// The tools that a server did not list, so that no call asks for the list again.
    pub(super) unlisted_tools: Mutex<HashSet<(usize, String)>>,
    /// Whether calls are looked over for misspelt names, which load has no time for.
    pub(super) gives_hints: bool,
    pub(super) answerer: Option<Answerer>,
    /// The rules that were broken since they were last taken.
    deviations: Arc<Mutex<Vec<Deviation>>>,
    /// It knows the secrets of the plan and of the connections.
    masker: Masker,
}

impl Session {
    pub(super) fn new(servers: Servers, mut builder: ClientBuilder, user: usize) -> Self {
        let plan = &servers.plan;
        let scope = plan.scope_of(user);
        builder = builder.masker(plan.masker.clone());
        let answerer = Answerer::new(plan, &scope, builder.options.handler.clone());
        if let Some(answerer) = &answerer {
            builder = builder.handler(answerer.clone());
        }
        let client_names = plan
            .servers
            .iter()
            .enumerate()
            .map(|(position, server)| match &server.name {
                Some(name) if position != DEFAULT_SERVER => format!("{}:{name}", Context::CLIENT),
                _ => Context::CLIENT.to_owned(),
            });
        Self {
            connected: servers.to_connect(),
            scope,
            masker: builder.options.masker.clone(),
            context: Context::from_builder(builder),
            client_names: client_names.collect(),
            logs: plan.servers.iter().map(|_| None).collect(),
            unlisted_tools: Mutex::default(),
            gives_hints: false,
            answerer,
            deviations: Arc::default(),
            servers,
        }
    }

    /// Keeps the rules that the servers break, from the next connection on.
    pub(super) fn watch_deviations(&mut self) {
        let deviations = self.deviations.clone();
        let observer = move |event: &Event<'_>| {
            if let Event::Deviation(deviation) = event {
                let mut waiting = deviations.lock();
                let is_of_new_rule = waiting.iter().all(|it| it.rule() != deviation.rule());
                if is_of_new_rule || waiting.len() < MAX_WAITING_DEVIATIONS {
                    waiting.push((*deviation).clone());
                }
            }
        };
        self.context
            .builder
            .options
            .observers
            .push(Arc::new(observer));
    }

    pub(super) fn take_deviations(&self) -> Vec<Deviation> {
        std::mem::take(&mut *self.deviations.lock())
    }

    pub(super) fn plan(&self) -> &Arc<Plan> {
        &self.servers.plan
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.context.builder.options.limits
    }

    /// A masker of all secrets that are known now.
    pub(super) fn masker(&self) -> Masker {
        self.scope.add_own_secrets(self.masker.clone())
    }

    pub(super) fn client(&self, server: usize) -> Option<&Client> {
        self.context.get(&self.client_names[server])
    }

    pub(super) fn clients(&self) -> impl Iterator<Item = &Client> {
        (0..self.client_names.len()).filter_map(|server| self.client(server))
    }

    /// Connects to the server at this position, in place of any earlier connection to it.
    pub(super) async fn connect(&mut self, server: usize) -> Result<(), Error> {
        if let Some(earlier) = self.context.remove::<Client>(&self.client_names[server]) {
            earlier.close().await;
        }
        let target = self.servers.target(server, &self.scope)?;
        self.masker = self.masker.clone().and(&target.masker());
        if server == DEFAULT_SERVER {
            self.context.insert(Context::TARGET, target.clone());
        }
        let builder = self.servers.builder_for(server, &self.context.builder);
        let client = builder.connect(target).await?;
        self.context.insert(&self.client_names[server], client);
        self.take_new_client(server);
        // This comes before all steps, so that one of them can set another level.
        if self
            .plan()
            .all_steps()
            .any(|it| it.server == server && it.expectations.watches(EventKind::Logs))
        {
            self.ask_for_logs(server).await;
        }
        Ok(())
    }

    /// Forgets what belonged to the server's earlier client, and learns the secrets of the new one.
    pub(super) fn take_new_client(&mut self, server: usize) {
        self.logs[server] = None;
        if let Some(client) = self.client(server) {
            self.masker = self.masker.clone().and(client.journal().masker());
        }
    }

    /// Asks the server for all its log messages, unless that has been done.
    pub(super) async fn ask_for_logs(&mut self, server: usize) {
        let Some(client) = self.client(server).filter(|_| self.logs[server].is_none()) else {
            return;
        };
        let messages = client.log_params();
        if client.revision().is_stateless() || client.server_capabilities().has("logging") {
            // If this is refused, the step that expects a message fails and says that none came.
            _ = client.logs(LogLevel::Debug).await;
        }
        self.logs[server] = Some(messages);
    }

    /// Exchanges the default client with that of `server`, which an action then works on. A second
    /// call undoes it.
    pub(super) fn swap_with_default(&mut self, server: usize) {
        if server == DEFAULT_SERVER {
            return;
        }
        let names = [Context::CLIENT, &self.client_names[server]];
        let [default, named] = names.map(|name| self.context.remove::<Client>(name));
        for (name, client) in names.into_iter().zip([named, default]) {
            if let Some(client) = client {
                self.context.insert(name, client);
            }
        }
    }

    /// Tells actions which server their client is connected to.
    pub(super) fn show_target(&mut self, server: usize) {
        self.context.remove::<Target>(Context::TARGET);
        if let Ok(target) = self.servers.target(server, &self.scope) {
            self.context.insert(Context::TARGET, target);
        }
    }

    /// Looks at the definition of the tool `name`, if `server` lists it.
    pub(super) async fn look_at_tool<T>(
        &self,
        server: usize,
        name: &str,
        look: impl Fn(Option<&Tool>) -> T,
    ) -> Result<T, Error> {
        let key = (server, name.to_owned());
        let is_unlisted = self.unlisted_tools.lock().contains(&key);
        if let Some(client) = self.client(server).filter(|_| !is_unlisted) {
            match client
                .look_at_tool(name, |tool| tool.map(|it| look(Some(it))))
                .await
            {
                Ok(Some(seen)) => return Ok(seen),
                // A server that will not list its tools may still run them.
                Err(error) if !error.is_from_server() => return Err(error),
                _ => {}
            }
        }
        let mut unlisted = self.unlisted_tools.lock();
        if unlisted.len() < MAX_UNLISTED_TOOLS {
            unlisted.insert(key);
        }
        Ok(look(None))
    }

    pub(super) async fn close(&self) {
        join_all(self.clients().map(Client::close)).await;
    }
}
