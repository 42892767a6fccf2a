//! Mocks and faults in front of a real server, with no file.

use std::{collections::HashMap, fmt, ops::Deref, sync::Arc};

use async_trait::async_trait;
use mcp_testkit_client::{Client, ClientBuilder, Masker, Target};
use mcp_testkit_core::model::{Capabilities, Listed, Prompt, Resource, ResourceTemplate, Tool};
use mcp_testkit_listener::{Call, Catalog, Failure, Listener, ListenerBuilder};

use super::{
    builder::imitate_server,
    forwarder::{Forwarder, WORKERS},
    list_kind::ListKind,
    saver::Ending,
    secrets::Secrets,
    upstream::{self, UpstreamPool},
    warnings::{OnWarning, Warnings},
};
use crate::error::Error;

/// A [`Listener`] in front of a real server, which gets every call that no mock answers.
///
/// ```
/// use mcp_testkit_sandbox::{client::Client, listener::{Fault, Mock}, recording::Proxy};
/// # use mcp_testkit_sandbox::{fixtures, listener::Listener};
/// # use serde_json::json;
///
/// # #[tokio::main] async fn main() {
/// # let real = Listener::builder().mount(fixtures::tools()).start().unwrap();
/// let server = Proxy::start(real.url()).await.unwrap();
/// server.mount(Mock::tool("sum").on_call(1).respond(Fault::reset().after_responder()));
///
/// let client = Client::connect(server.url()).await.unwrap(); // stands for the code under test
/// assert!(client.call_tool("sum", json!({ "numbers": [1, 2] })).await.is_err());
/// assert!(client.call_tool("sum", json!({ "numbers": [1, 2] })).await.is_ok());
/// # }
/// ```
///
/// # Panics
///
/// On drop, if the listener's verification fails.
pub struct Proxy {
    forwarder: Arc<Forwarder>,
    listener: Listener,
}

impl Proxy {
    /// Starts in front of `target`, on a free loopback port.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, or no port is free.
    pub async fn start(target: impl Into<Target>) -> Result<Self, Error> {
        Self::builder().start(target).await
    }

    /// Options for a proxy.
    #[track_caller]
    pub fn builder() -> ProxyBuilder {
        ProxyBuilder {
            client: Client::builder(),
            listener: Listener::builder(),
            on_warning: None,
        }
    }

    /// Whether the real server gave no answer to some call. The client got an internal error.
    pub fn has_lost_call(&self) -> bool {
        self.forwarder.has_lost_call()
    }
}

/// Options for a [`Proxy`].
#[derive(Clone)]
#[must_use]
pub struct ProxyBuilder {
    client: ClientBuilder,
    listener: ListenerBuilder,
    on_warning: Option<OnWarning>,
}

impl ProxyBuilder {
    /// Sets how to connect to the real server.
    pub fn client(self, client: ClientBuilder) -> Self {
        Self { client, ..self }
    }

    /// Sets the listener's own options. The proxy takes the place of its fallback and its catalog,
    /// and gives it the real server's name and capabilities, to which the mocks add theirs.
    pub fn listener(self, listener: ListenerBuilder) -> Self {
        Self { listener, ..self }
    }

    /// Has `on_warning` told at once when the real server dies or does not answer. That also goes to
    /// `tracing`.
    pub fn on_warning(self, on_warning: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            on_warning: Some(Arc::new(on_warning)),
            ..self
        }
    }

    /// See [`Proxy::start`].
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, or no port is free.
    pub async fn start(self, target: impl Into<Target>) -> Result<Proxy, Error> {
        let target = target.into();
        let secrets = Arc::new(Secrets::new(Masker::new()));
        let builder = secrets.learn_tokens_of(self.client);
        // As for a recording, the connections that serve calls are opened on the listener's thread.
        let client = upstream::connect(&builder, &target, &Capabilities::new()).await?;
        secrets.add(client.journal().masker());
        client.close().await;

        let warnings = Arc::new(Warnings::new(self.on_warning, secrets.masker()));
        let upstreams = UpstreamPool::new(builder, target);
        let forwarder = Forwarder::new(upstreams, None, warnings, secrets.clone());
        let listener = imitate_server(self.listener, &client)
            .also_declare_mounted()
            .workers(WORKERS)
            .masker(secrets.masker())
            .fallback(forwarder.clone())
            .catalog(MergedLists(forwarder.clone()))
            .start()
            .map_err(Error::backend)?;
        Ok(Proxy {
            forwarder,
            listener,
        })
    }
}

/// The real server's lists, with what the mocks define.
struct MergedLists(Arc<Forwarder>);

impl MergedLists {
    /// A mock that gives more than a name replaces the real entry, and one for a new name is added.
    async fn merge<T>(
        &self,
        kind: ListKind,
        call: &Call,
        mounted: Vec<T>,
    ) -> Result<Vec<T>, Failure>
    where
        T: Listed + PartialEq + From<String>,
    {
        let fetch = async {
            kind.fetch_if_offered(&self.0.upstream_for(call).await?.client)
                .await
        };
        let real = fetch
            .await
            .map_err(|error| self.0.error_for_client(error, call))?;
        let mut items: Vec<T> = real
            .iter()
            .map(|item| item.decode())
            .collect::<Result<_, _>>()?;
        let names = items.iter().map(|item| item.key().to_owned());
        let index_by_name: HashMap<_, _> = names.zip(0..).collect();
        for item in mounted {
            match index_by_name.get(item.key()) {
                Some(_) if item == T::from(item.key().to_owned()) => {}
                Some(&index) => items[index] = item,
                None => items.push(item),
            }
        }
        Ok(items)
    }
}

#[async_trait]
impl Catalog for MergedLists {
    async fn tools(&self, call: &Call, mounted: Vec<Tool>) -> Result<Vec<Tool>, Failure> {
        self.merge(ListKind::Tool, call, mounted).await
    }

    async fn resources(
        &self,
        call: &Call,
        mounted: Vec<Resource>,
    ) -> Result<Vec<Resource>, Failure> {
        self.merge(ListKind::Resource, call, mounted).await
    }

    async fn resource_templates(
        &self,
        call: &Call,
        mounted: Vec<ResourceTemplate>,
    ) -> Result<Vec<ResourceTemplate>, Failure> {
        self.merge(ListKind::Template, call, mounted).await
    }

    async fn prompts(&self, call: &Call, mounted: Vec<Prompt>) -> Result<Vec<Prompt>, Failure> {
        self.merge(ListKind::Prompt, call, mounted).await
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // Only saving a file can fail.
        _ = self.forwarder.stop(Ending::Complete);
    }
}

impl Deref for Proxy {
    type Target = Listener;

    fn deref(&self) -> &Listener {
        &self.listener
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Proxy").field(&self.url()).finish()
    }
}

impl fmt::Debug for ProxyBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProxyBuilder").finish_non_exhaustive()
    }
}
