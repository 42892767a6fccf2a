//! Calls an outside server safely. An [`Inspector`] keeps and uses a team's connections. The
//! [`Guard`] beneath it also works with any other client.

mod address;
mod cipher;
mod connection;
mod discovery;
mod guard;
mod operation;
mod traffic;

use std::{fmt, sync::Arc};

use mcp_testkit_client::{Client, ClientBuilder, model::CallToolResult};
use serde_json::Value;

pub use address::is_public;
pub use connection::{Confirmation, Connection, NewConnection};
pub use discovery::{Discovery, FirstPage};
pub use guard::{Dialer, Guard, Resolver};

use crate::{
    error::Error,
    platform::{Actor, AuditOutcome, Directory, Platform},
    token::random_hex,
};
use cipher::TokenCipher;
use connection::StoredConnection;
use traffic::MAX_BYTES_SENT;

/// Keeps each team's connections to outside servers, and uses them. Only owners and administrators
/// may do either, and every request is audited.
///
/// ```
/// use mcp_testkit_sandbox::{Error, inspector::{Inspector, NewConnection}, platform::Actor};
///
/// async fn count_tools(inspector: &Inspector, owner: &Actor) -> Result<usize, Error> {
///     let saved = inspector.add(owner, NewConnection::new("orders", "https://mcp.example/mcp")).await?;
///     Ok(inspector.discover(owner, &saved.id).await?.tools.items.len())
/// }
/// ```
#[derive(Clone)]
pub struct Inspector {
    platform: Platform,
    directory: Arc<dyn Directory>,
    cipher: TokenCipher,
    guard: Guard,
    client: ClientBuilder,
}

impl Inspector {
    /// Makes an inspector. `key` encrypts the tokens, so it must be random and kept apart from the
    /// store.
    pub fn new(platform: Platform, directory: impl Directory, key: [u8; 32]) -> Self {
        Self {
            platform,
            directory: Arc::new(directory),
            cipher: TokenCipher::new(key),
            guard: Guard::new(),
            client: Client::builder(),
        }
    }

    /// Checks and dials addresses with `guard`.
    #[must_use]
    pub fn with_guard(self, guard: Guard) -> Self {
        Self { guard, ..self }
    }

    /// Trusts the certificates in this PEM text, besides the system's roots.
    #[must_use]
    pub fn with_root_certificate(self, pem: impl Into<Vec<u8>>) -> Self {
        Self {
            client: self.client.root_certificate(pem),
            ..self
        }
    }

    /// Saves a connection. Its host is looked up and checked, and nothing is sent to it.
    ///
    /// # Errors
    ///
    /// If the actor may not, the connection is not valid, the guard refuses its host, or the store
    /// fails.
    pub async fn add(&self, actor: &Actor, new: NewConnection) -> Result<Connection, Error> {
        let id = random_hex::<12>();
        let add = self.check_and_save(actor, &id, new);
        self.audited(actor, "add_connection", &id, add).await
    }

    /// The team's connections, newest first.
    ///
    /// # Errors
    ///
    /// If the actor is no owner or administrator of the team, or the store fails.
    pub async fn list(&self, actor: &Actor) -> Result<Vec<Connection>, Error> {
        let list = async {
            let all: Vec<StoredConnection> =
                self.platform.latest(&collection(actor), usize::MAX).await?;
            Ok(all.into_iter().map(|stored| stored.connection).collect())
        };
        self.audited(actor, "list_connections", "all", list).await
    }

    /// Removes a connection and its token.
    ///
    /// # Errors
    ///
    /// If the actor may not, the team has no such connection, or the store fails.
    pub async fn remove(&self, actor: &Actor, id: &str) -> Result<(), Error> {
        let remove = async {
            let was_removed = self.platform.store.remove(&collection(actor), id).await?;
            if !was_removed {
                return Err(no_such_connection());
            }
            Ok(())
        };
        self.audited(actor, "remove_connection", id, remove).await
    }

    /// Asks the server who it is, and for one page each of its tools, resources and prompts.
    ///
    /// # Errors
    ///
    /// If the actor may not, the team has no such connection, or the guard or the server refuses.
    pub async fn discover(&self, actor: &Actor, id: &str) -> Result<Discovery, Error> {
        let discover = async {
            let stored = self.find(actor, id).await?;
            self.platform
                .audit(actor, "discover", id, AuditOutcome::Attempted)
                .await?;
            let url = address::parse_endpoint(&stored.connection.url)?;
            let builder = self.client_for(actor, &stored)?;
            operation::run(builder, &self.guard, &url, discovery::discover).await
        };
        self.audited(actor, "discover", id, discover).await
    }

    /// Calls a tool on the connection's allowlist with a JSON object. The result is untrusted
    /// data. One that says the tool failed becomes [`Error::Client`] with
    /// [`Tool`](mcp_testkit_client::Error::Tool).
    ///
    /// # Errors
    ///
    /// As [`discover`](Self::discover), and if the tool is not allowed, the arguments are not
    /// valid, or the tool fails.
    pub async fn call(
        &self,
        actor: &Actor,
        id: &str,
        tool: &str,
        arguments: Value,
        _confirmed: Confirmation,
    ) -> Result<CallToolResult, Error> {
        let detail = format!("{id} {tool}");
        let call = async {
            let stored = self.find(actor, id).await?;
            check_call(&stored.connection, tool, &arguments)?;
            // The attempt is written first, so that no call runs without an entry in the log.
            self.platform
                .audit(actor, "call_tool", &detail, AuditOutcome::Attempted)
                .await?;
            let url = address::parse_endpoint(&stored.connection.url)?;
            let builder = self.client_for(actor, &stored)?;
            let call_tool = |client: Client| async move { client.call_tool(tool, arguments).await };
            operation::run(builder, &self.guard, &url, call_tool).await
        };
        self.audited(actor, "call_tool", &detail, call).await
    }

    async fn check_and_save(
        &self,
        actor: &Actor,
        id: &str,
        new: NewConnection,
    ) -> Result<Connection, Error> {
        new.validate()?;
        let url = address::parse_endpoint(&new.url)?;
        operation::check_host(&self.guard, &url).await?;
        let connection = Connection {
            id: id.to_owned(),
            name: new.name,
            url: url.into(),
            has_token: new.token.is_some(),
            allowed_tools: new.allowed_tools,
            created_by: actor.member().to_owned(),
            created_at: self.platform.now(),
        };
        let sealed = match &new.token {
            Some(token) => Some(self.cipher.encrypt(actor.team(), &connection, token)?),
            None => None,
        };
        let stored = StoredConnection { connection, sealed };
        self.platform.save(&collection(actor), id, &stored).await?;
        Ok(stored.connection)
    }

    /// The client's options for a connection, with its token if it has one.
    fn client_for(&self, actor: &Actor, stored: &StoredConnection) -> Result<ClientBuilder, Error> {
        let builder = self.client.clone();
        let Some(encrypted) = &stored.sealed else {
            return Ok(builder);
        };
        let token = self
            .cipher
            .decrypt(actor.team(), &stored.connection, encrypted)?;
        Ok(builder.bearer(token.expose()))
    }

    async fn find(&self, actor: &Actor, id: &str) -> Result<StoredConnection, Error> {
        self.platform
            .load(&collection(actor), id)
            .await?
            .ok_or_else(no_such_connection)
    }

    /// Runs `work` if the actor is a manager, and records how it went either way.
    async fn audited<T>(
        &self,
        actor: &Actor,
        action: &str,
        detail: &str,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let result = match self.directory.require_manager(actor).await {
            Ok(()) => work.await,
            Err(error) => Err(error),
        };
        let outcome = AuditOutcome::of(&result);
        // Only a refusal is logged with its text, because other errors may quote the server.
        let detail = match &result {
            Err(error) if outcome == AuditOutcome::Refused => format!("{detail}: {error}"),
            _ => detail.to_owned(),
        };
        self.platform.audit(actor, action, &detail, outcome).await?;
        result
    }
}

/// Refuses a call that the connection does not allow, before anything is sent.
fn check_call(connection: &Connection, tool: &str, arguments: &Value) -> Result<(), Error> {
    if !connection
        .allowed_tools
        .iter()
        .any(|allowed| allowed == tool)
    {
        return Err(Error::Forbidden(
            "the tool is not on the connection's allowlist".to_owned(),
        ));
    }
    if !arguments.is_object() {
        return Err(Error::Invalid(
            "the arguments must be a JSON object".to_owned(),
        ));
    }
    if arguments.to_string().len() > MAX_BYTES_SENT {
        return Err(Error::Invalid(format!(
            "the arguments are more than {MAX_BYTES_SENT} bytes"
        )));
    }
    Ok(())
}

/// The collection that holds the connections of the actor's team.
fn collection(actor: &Actor) -> String {
    format!("connections/{}", actor.team())
}

fn no_such_connection() -> Error {
    Error::NotFound("the team has no such connection".to_owned())
}

impl fmt::Debug for Inspector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inspector")
            .field("guard", &self.guard)
            .finish_non_exhaustive()
    }
}
