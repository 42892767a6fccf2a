//! An MCP endpoint that gives an agent limited access to a team's test systems.
//!
//! ```
//! use mcp_testkit_sandbox::{
//!     client::Client,
//!     gateway::{Gateway, GrantRequest, Teams},
//!     platform::{Actor, Platform, Role},
//! };
//!
//! # #[tokio::main] async fn main() {
//! let (teams, ada) = (Teams::new(), Actor::new("acme", "ada"));
//! teams.set_member(&ada, Role::Owner);
//! let gateway = Gateway::new(Platform::new(), teams);
//! let server = gateway.listener_builder().start().unwrap();
//!
//! let request = GrantRequest::new("my agent");
//! let (_grant, token) = gateway.create_grant(&ada, request).await.unwrap();
//! let agent = Client::builder().bearer(token.expose()).connect(server.url()).await.unwrap();
//! assert_eq!(agent.list_tools().await.unwrap()[0].name(), "list_systems");
//! # }
//! ```

mod admission;
mod calls;
mod grant;
mod rate_limit;
mod run;
mod state;
mod teams;
mod tools;

use std::{fmt, sync::Arc, time::SystemTime};

use mcp_testkit_listener::{
    Limits, Listener, ListenerBuilder,
    model::{Capabilities, Implementation},
};
use serde_json::json;

pub use grant::{Grant, GrantRequest, Permission};
pub use teams::Teams;

use crate::{
    error::Error,
    platform::{Actor, AuditOutcome, Directory, Platform},
    token::Token,
};
use admission::Admission;
use calls::CallHandler;
use grant::StoredGrant;
use rate_limit::RateLimiter;
use state::State;

const MAX_REQUEST_BYTES: usize = 64 * 1024;

/// Manages grants, and makes the endpoint that honours them. Clones share one rate limit.
///
/// ```
/// use mcp_testkit_sandbox::{gateway::{Gateway, Teams}, platform::Platform};
///
/// # #[tokio::main] async fn main() {
/// let gateway = Gateway::new(Platform::new(), Teams::new());
/// let server = gateway.listener_builder().start().unwrap();
/// # }
/// ```
#[derive(Clone)]
pub struct Gateway {
    state: Arc<State>,
}

impl Gateway {
    /// A gateway to the systems of `directory`.
    pub fn new(platform: Platform, directory: impl Directory) -> Self {
        let state = State {
            platform,
            directory: Arc::new(directory),
            rate_limiter: RateLimiter::default(),
        };
        Self {
            state: Arc::new(state),
        }
    }

    /// The builder of the gateway's server. Call `start` for a listener of its own, or `endpoint`
    /// to serve it within the host's.
    pub fn listener_builder(&self) -> ListenerBuilder {
        let admission = Admission {
            state: self.state.clone(),
        };
        let handler = CallHandler {
            state: self.state.clone(),
        };
        let info = Implementation::new("mcp-testkit-gateway", env!("CARGO_PKG_VERSION"));
        // There is no journal, because it would hold captured content and tokens.
        let limits = Limits::default()
            .with_message_bytes(MAX_REQUEST_BYTES)
            .with_journal_entries(0);
        Listener::builder()
            .server_info(info)
            .capabilities(Capabilities::new().with("tools", json!({})))
            .without_sessions()
            .without_streams()
            .limits(limits)
            .verify_on_drop(false)
            .authenticator(admission.clone())
            .observer(admission)
            .catalog(handler.clone())
            .fallback(handler)
    }

    /// Creates a grant, as only an owner or administrator may. The token cannot be seen again.
    ///
    /// # Errors
    ///
    /// If the actor may not, the request is not valid, or the store fails.
    pub async fn create_grant(
        &self,
        issuer: &Actor,
        request: GrantRequest,
    ) -> Result<(Grant, Token), Error> {
        let created = self.create_unaudited(issuer, request).await;
        let id = match &created {
            Ok((grant, _)) => &grant.id,
            Err(_) => "",
        };
        let outcome = AuditOutcome::of(&created);
        self.state
            .platform
            .audit(issuer, "create_grant", id, outcome)
            .await?;
        created
    }

    /// The team's grants, newest first, revoked and expired ones included.
    ///
    /// # Errors
    ///
    /// If the actor is no owner or administrator of the team, or the store fails.
    pub async fn grants(&self, actor: &Actor) -> Result<Vec<Grant>, Error> {
        self.state.directory.require_manager(actor).await?;
        let mut grants = Vec::new();
        for mut stored in self.state.all_grants().await? {
            if stored.grant.issuer.team() != actor.team() {
                continue;
            }
            // The check revokes a grant that has lost its issuer or its project.
            if !stored.grant.revoked && self.state.reason_to_refuse(&stored).await?.is_some() {
                stored = self
                    .state
                    .load_grant(&stored.grant.id)
                    .await?
                    .unwrap_or(stored);
            }
            grants.push(stored.grant);
        }
        Ok(grants)
    }

    /// Revokes a grant. Its very next request is refused.
    ///
    /// # Errors
    ///
    /// If the actor may not, the team has no such grant, or the store fails.
    pub async fn revoke(&self, actor: &Actor, id: &str) -> Result<(), Error> {
        let revoked = self.revoke_unaudited(actor, id).await;
        let outcome = AuditOutcome::of(&revoked);
        self.state
            .platform
            .audit(actor, "revoke_grant", id, outcome)
            .await?;
        revoked
    }

    async fn create_unaudited(
        &self,
        issuer: &Actor,
        request: GrantRequest,
    ) -> Result<(Grant, Token), Error> {
        self.state.directory.require_manager(issuer).await?;
        let system_time = Some(SystemTime::now());
        let grant = request.issue(issuer, self.state.platform.now())?;
        if !self.state.project_exists(&grant).await? {
            return Err(Error::NotFound("the team has no such project".to_owned()));
        }
        // The token ends in the grant's id, so that admission can look the grant up.
        let token = Token::new(&format!("{}_{}", Token::generate().expose(), grant.id));
        let stored = StoredGrant {
            grant,
            token_hash: token.hash(),
            system_time,
        };
        self.state.save_grant(&stored).await?;
        Ok((stored.grant, token))
    }

    async fn revoke_unaudited(&self, actor: &Actor, id: &str) -> Result<(), Error> {
        self.state.directory.require_manager(actor).await?;
        match self.state.load_grant(id).await? {
            Some(stored) if stored.grant.issuer.team() == actor.team() => {
                self.state.revoke(id).await
            }
            _ => Err(Error::NotFound("the team has no such grant".to_owned())),
        }
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway").finish_non_exhaustive()
    }
}
