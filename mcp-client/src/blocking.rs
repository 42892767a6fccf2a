//! A client for tests that are not async. Needs the feature `blocking`.
//!
//! ```
//! use mcp_testkit_client::blocking::Client;
//! # use mcp_testkit_listener::{Listener, Mock, Reply};
//!
//! # let server = Listener::start().unwrap();
//! # server.mount(Mock::tool("now").respond(Reply::text("noon")));
//! let client = Client::connect(server.url()).unwrap();
//! assert_eq!(client.call_tool("now", ()).unwrap().text(), "noon");
//! ```
//!
//! Each method fails as the async one of its name does, and panics if it is called in async code.
//! [`block_on`] runs whatever else this crate has.

use std::{ops::Deref, sync::LazyLock, time::Duration};

use mcp_testkit_core::{
    RawJson,
    model::{
        CallToolResult, Change, CompleteParams, CompleteResult, GetPromptResult, LogLevel,
        LogMessage, Progress, Prompt, ReadResourceResult, Resource, ResourceTemplate, Tool,
    },
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::runtime::{Builder, Runtime};

use crate::{
    client::{self, ClientBuilder, Events, RawMessage, RawReply, TaskHandle},
    error::Error,
    hooks::Handler,
    target::Target,
};

/// It has threads of its own, so that clients answer pings and read streams between calls.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .thread_name("mcp-testkit-blocking")
        .enable_all()
        .build()
        .expect("the system gives threads for a runtime")
});

/// Runs any future on the runtime that all blocking clients share, such as `events.recv()`,
/// `task.wait()` or a `check`. Tasks that it starts, a hosted server's among them, go on afterwards.
///
/// # Panics
///
/// In async code, which awaits instead.
#[track_caller]
pub fn block_on<F: Future>(future: F) -> F::Output {
    RUNTIME.block_on(future)
}

/// A [`Client`](crate::Client) whose calls block. What needs no wait,
/// such as `journal` and `revision`, comes from that one through `Deref`.
///
/// ```
/// # let server = mcp_testkit_listener::Listener::start().unwrap();
/// let client = mcp_testkit_client::blocking::Client::connect(server.url()).unwrap();
/// client.ping().unwrap();
/// client.journal().assert_conformant();
/// ```
#[derive(Debug, Clone)]
pub struct Client(client::Client);

/// Writes a method that blocks on the async one of the same name.
macro_rules! blocking_methods {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) -> $value:ty;)*) => {$(
        #[doc = concat!("Blocks on [`", stringify!($name), "`](client::Client::", stringify!($name), ").")]
        ///
        /// # Errors
        ///
        /// As that does.
        #[track_caller]
        pub fn $name(&self, $($argument: $kind),*) -> Result<$value, Error> {
            block_on(self.0.$name($($argument),*))
        }
    )*};
}

impl Client {
    /// Blocks on [`connect`](crate::Client::connect).
    ///
    /// # Errors
    ///
    /// As that does.
    #[track_caller]
    pub fn connect(target: impl Into<Target>) -> Result<Self, Error> {
        Self::builder().connect_blocking(target)
    }

    /// Starts a builder, which ends in [`connect_blocking`](ClientBuilder::connect_blocking).
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    blocking_methods! {
            fn call_tool(name: &str, arguments: impl Serialize) -> CallToolResult;
            fn read_resource(uri: &str) -> ReadResourceResult;
            fn get_prompt(name: &str, arguments: impl Serialize) -> GetPromptResult;
            fn complete(params: CompleteParams) -> CompleteResult;
            fn ping() -> ();
            fn list_tools() -> Vec<Tool>;
            fn list_resources() -> Vec<Resource>;
            fn list_resource_templates() -> Vec<ResourceTemplate>;
            fn list_prompts() -> Vec<Prompt>;
            fn tool(name: &str) -> Option<Tool>;
            fn logs(level: LogLevel) -> Events<LogMessage>;
            fn subscribe(changes: impl IntoIterator<Item = Change>) -> Events<Change>;
            fn request(method: &str, params: impl Serialize) -> RawJson;
            fn set_roots(uris: impl IntoIterator<Item = impl Into<String>>) -> ();
    fn start_task(name: &str, arguments: impl Serialize) -> TaskHandle;
    fn task(id: &str) -> TaskHandle;
    fn notify(method: &str, params: impl Serialize) -> ();
            fn send_raw(message: impl Into<RawMessage>) -> RawReply;
        }

    /// Blocks on [`call_tool_as`](crate::Client::call_tool_as).
    ///
    /// # Errors
    ///
    /// As that does.
    #[track_caller]
    pub fn call_tool_as<T: DeserializeOwned>(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<T, Error> {
        block_on(self.0.call_tool_as(name, arguments))
    }

    /// Blocks on [`close`](crate::Client::close).
    #[track_caller]
    pub fn close(&self) {
        block_on(self.0.close());
    }

    /// Like [`with_timeout`](crate::Client::with_timeout).
    #[must_use]
    pub fn with_timeout(&self, timeout: impl Into<Option<Duration>>) -> Self {
        Self(self.0.with_timeout(timeout))
    }

    /// Like [`with_header`](crate::Client::with_header).
    #[must_use]
    #[track_caller]
    pub fn with_header(&self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Self {
        Self(self.0.with_header(name, value))
    }

    /// Like [`with_handler`](crate::Client::with_handler).
    #[must_use]
    pub fn with_handler(&self, handler: impl Handler) -> Self {
        Self(self.0.with_handler(handler))
    }

    /// Like [`without_tasks`](crate::Client::without_tasks).
    #[must_use]
    pub fn without_tasks(&self) -> Self {
        Self(self.0.without_tasks())
    }

    /// Like [`with_progress`](crate::Client::with_progress).
    pub fn with_progress(&self) -> (Self, Events<Progress>) {
        let (client, progress) = self.0.with_progress();
        (Self(client), progress)
    }
}

impl Deref for Client {
    type Target = client::Client;

    fn deref(&self) -> &client::Client {
        &self.0
    }
}

impl ClientBuilder {
    /// Like [`connect`](Self::connect), for a test that is not async. Needs the feature `blocking`.
    ///
    /// # Errors
    ///
    /// As `connect`.
    #[track_caller]
    pub fn connect_blocking(&self, target: impl Into<Target>) -> Result<Client, Error> {
        block_on(self.connect(target)).map(Client)
    }
}
