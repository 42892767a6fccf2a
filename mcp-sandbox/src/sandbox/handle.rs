//! The handle through which a test or a host steers one sandbox.

use std::{fmt, sync::Arc, time::Duration};

use serde_json::Value;

use super::{
    controls::{Controls, ToolMode},
    site::Site,
    state::State,
};
use crate::{
    error::Error,
    platform::{Capture, FailureMode},
    snippet::mcp_servers,
    token::Token,
};

/// One sandbox. Clones are the same sandbox, and each keeps it served.
///
/// ```
/// use mcp_testkit_sandbox::sandbox::{Profile, Sandbox};
///
/// # #[tokio::main] async fn main() {
/// let sandbox = Sandbox::start(Profile::Tools).await.unwrap();
/// let (url, token) = (sandbox.url(), sandbox.token()); // give these to the code under test
/// # }
/// ```
#[derive(Clone)]
pub struct Sandbox {
    pub(super) state: Arc<State>,
    pub(super) site: Arc<Site>,
}

impl Sandbox {
    /// Its id, which is part of its URL.
    pub fn id(&self) -> &str {
        &self.state.id
    }

    /// The URL under which it has `/mcp` and `/sse`.
    pub fn base_url(&self) -> String {
        self.site.sandbox_url(self.id())
    }

    /// The URL for Streamable HTTP.
    pub fn url(&self) -> String {
        format!("{}/mcp", self.base_url())
    }

    /// Its bearer token. Only a hash is stored, so after a restart the token still works but is
    /// `None` here until it is rotated.
    pub fn token(&self) -> Option<Token> {
        self.state.token()
    }

    /// Replaces the token, and ends the sessions and streams that the old one opened.
    ///
    /// # Errors
    ///
    /// If the sandbox has been removed, or the store fails.
    pub async fn rotate_token(&self) -> Result<Token, Error> {
        let token = Token::generate();
        self.state.set_token(&token).await?;
        Ok(token)
    }

    /// The `mcpServers` snippet for a client, with the token in the clear. If the token is not
    /// known, the snippet has `${MCP_TOKEN}` instead.
    pub fn snippet(&self) -> Value {
        let token = self.token().unwrap_or_else(|| Token::new("${MCP_TOKEN}"));
        mcp_servers("sandbox", &self.url(), Some(&token))
    }

    /// Its current controls. A change that another host makes shows within a second.
    pub fn controls(&self) -> Controls {
        self.state.controls()
    }

    /// Makes every request fail, or work again.
    ///
    /// # Errors
    ///
    /// If the sandbox has been removed, or the store fails.
    pub async fn set_failure(&self, failure: FailureMode) -> Result<(), Error> {
        self.state
            .update(|stored| stored.options.controls.failure = failure)
            .await
    }

    /// Makes every response wait.
    ///
    /// # Errors
    ///
    /// If the sandbox has been removed, or the store fails.
    pub async fn set_delay(&self, delay: Duration) -> Result<(), Error> {
        self.state
            .update(|stored| stored.options.controls.delay = delay)
            .await
    }

    /// Sets how tool calls are answered.
    ///
    /// # Errors
    ///
    /// If the sandbox has been removed, or the store fails.
    pub async fn set_tool_mode(&self, outcome: ToolMode) -> Result<(), Error> {
        self.state
            .update(|stored| stored.options.controls.tool_mode = outcome)
            .await
    }

    /// Allows this many more requests, or any number.
    ///
    /// # Errors
    ///
    /// If the sandbox has been removed, or the store fails.
    pub async fn set_quota(&self, quota: impl Into<Option<u64>>) -> Result<(), Error> {
        let quota = quota.into();
        self.state
            .update(|stored| {
                stored.options.controls.quota = quota;
                stored.served = 0;
            })
            .await
    }

    /// Its latest requests with their responses, masked, newest first.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn captures(&self, most: usize) -> Result<Vec<Capture>, Error> {
        self.state.latest_captures(most).await
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sandbox").field(&self.url()).finish()
    }
}
