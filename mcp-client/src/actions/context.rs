//! The state of one virtual user.

use std::{
    any::Any,
    collections::BTreeMap,
    fmt,
    sync::atomic::{AtomicBool, Ordering},
};

use crate::{
    client::{Client, ClientBuilder},
    error::Error,
    target::Target,
};

/// What one virtual user keeps between actions: named values of any type.
///
/// ```
/// let mut context = mcp_testkit_client::actions::Context::new();
/// context.insert("orders", 3_u32);
/// assert_eq!(context.get::<u32>("orders"), Some(&3));
/// ```
#[derive(Default)]
pub struct Context {
    /// Whether the running action has asked for a client in vain, and so reached no server.
    pub(super) has_lacked_client: AtomicBool,
    /// Whether an action has connected, so that a scenario learns the new client's secrets.
    pub(crate) has_new_client: bool,
    values: BTreeMap<String, Box<dyn Any + Send + Sync>>,
    /// The options that each connection of this user starts from.
    pub(crate) builder: ClientBuilder,
}

impl Context {
    /// The name under which the user's [`Client`] is kept.
    pub const CLIENT: &'static str = "mcpClient";

    /// The name under which a scenario keeps the [`Target`](crate::Target) of that client.
    pub const TARGET: &'static str = "mcpTarget";

    /// An empty context.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty context whose connections start from these options.
    pub fn from_builder(builder: ClientBuilder) -> Self {
        Self {
            builder,
            ..Self::default()
        }
    }

    /// The options that the host gave for this user's connections, such as its masker.
    pub fn builder(&self) -> ClientBuilder {
        self.builder.clone()
    }

    /// Connects as `MCP_CONNECT` does: closes the user's client if it has one, connects with the
    /// host's options, and keeps the new client for later actions.
    ///
    /// # Errors
    ///
    /// As [`Client::connect`]. The user then has no client.
    pub async fn connect(&mut self, target: impl Into<Target>) -> Result<&Client, Error> {
        self.connect_with(self.builder(), target).await
    }

    /// Like [`connect`](Self::connect), with options that you have added to
    /// [`builder`](Self::builder).
    ///
    /// # Errors
    ///
    /// As `connect`.
    pub async fn connect_with(
        &mut self,
        builder: ClientBuilder,
        target: impl Into<Target>,
    ) -> Result<&Client, Error> {
        // Closing comes first, so that no later action reaches the earlier server if this fails.
        self.disconnect().await;
        self.has_new_client = true;
        self.insert(Self::CLIENT, builder.connect(target).await?);
        self.client()
    }

    /// Closes the user's client as `MCP_DISCONNECT` does, and says whether it had one.
    pub async fn disconnect(&mut self) -> bool {
        let Some(client) = self.remove::<Client>(Self::CLIENT) else {
            return false;
        };
        client.close().await;
        true
    }

    /// The user's client, or an error that says how to get one.
    ///
    /// # Errors
    ///
    /// If the user has not connected.
    pub fn client(&self) -> Result<&Client, Error> {
        self.get(Self::CLIENT).ok_or_else(|| {
            self.has_lacked_client.store(true, Ordering::Relaxed);
            Error::usage(
                "No MCP client found in the virtual user's context. \
                 Run MCP_CONNECT before this action.",
            )
        })
    }

    /// The value of this name, if it is a `T`.
    pub fn get<T: Any>(&self, name: &str) -> Option<&T> {
        self.values.get(name)?.downcast_ref()
    }

    /// Keeps a value. It replaces any other of this name.
    pub fn insert(&mut self, name: &str, value: impl Any + Send + Sync) {
        self.values.insert(name.to_owned(), Box::new(value));
    }

    /// Takes the value of this name out, if it is a `T`.
    pub fn remove<T: Any>(&mut self, name: &str) -> Option<T> {
        // A value of another type must stay in the context.
        self.get::<T>(name)?;
        let value = self.values.remove(name)?.downcast().ok()?;
        Some(*value)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}
