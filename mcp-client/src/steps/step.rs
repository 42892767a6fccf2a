//! One step of a functional test: what to call, and where.

use std::{fmt, time::Duration};

use mcp_testkit_core::{Masker, method};
use serde::Deserialize;
use url::{Position, Url};

use super::fields;
use crate::{
    client::{Arguments, ClientBuilder, operation::Operation},
    error::Error,
    form::non_blank,
    target::{Target, parse_url},
};

/// The methods that a step may have, in the order in which an error lists them.
const METHODS: &[&str] = &[
    method::LIST_TOOLS,
    method::CALL_TOOL,
    method::LIST_RESOURCES,
    method::READ_RESOURCE,
    method::LIST_PROMPTS,
    method::GET_PROMPT,
];

/// One call, with all that a user fills in for it. A blank field counts as absent.
///
/// ```
/// use mcp_testkit_client::steps::Step;
///
/// let in_code = Step::new("tools/call").with_name("echo").with_argument("message=hello");
/// let from_a_form: Step = serde_json::from_str(r#"{ "method": "tools/list" }"#).unwrap();
/// ```
///
/// It deserializes from an object with the keys `method`, `name` (or `uri`), `arguments`,
/// `endpoint`, `base_url`, `connection_id`, `keep_alive`, `timeout`, `bearer_token`, `username` and
/// `password`, also spelt in camel case. Any value may be text, as a form gives it. `arguments` is
/// a list, or one text with an argument on each line.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Step {
    #[serde(deserialize_with = "fields::text")]
    method: String,
    #[serde(deserialize_with = "fields::text", alias = "uri")]
    name: String,
    #[serde(deserialize_with = "fields::arguments")]
    arguments: Vec<String>,
    #[serde(deserialize_with = "fields::text")]
    endpoint: String,
    #[serde(deserialize_with = "fields::text", alias = "baseUrl")]
    base_url: String,
    #[serde(deserialize_with = "fields::text", alias = "connectionId")]
    connection_id: String,
    #[serde(deserialize_with = "fields::keep_alive", alias = "keepAlive")]
    keep_alive: bool,
    #[serde(deserialize_with = "fields::timeout")]
    timeout: Option<Duration>,
    #[serde(deserialize_with = "fields::text", alias = "bearerToken")]
    bearer_token: String,
    #[serde(deserialize_with = "fields::text")]
    username: String,
    #[serde(deserialize_with = "fields::text")]
    password: String,
    #[serde(skip)]
    target: Option<Target>,
}

impl Step {
    /// The connection ID of a step that names none.
    pub const DEFAULT_CONNECTION: &'static str = "<default>";

    /// A step with one of the methods `tools/list`, `tools/call`, `resources/list`,
    /// `resources/read`, `prompts/list` and `prompts/get`.
    pub fn new(method: &str) -> Self {
        Self {
            method: method.to_owned(),
            ..Self::default()
        }
    }

    /// Sets the tool's or prompt's name, or the resource's URI.
    pub fn with_name(self, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..self
        }
    }

    /// Adds an argument as `name=value`; see [`Arguments`].
    pub fn with_argument(mut self, argument: &str) -> Self {
        self.arguments.push(argument.to_owned());
        self
    }

    /// Sets the server's URL. Only a step that opens its connection needs one.
    pub fn with_endpoint(self, url: &str) -> Self {
        Self {
            endpoint: url.to_owned(),
            ..self
        }
    }

    /// Sets a target to use in place of an endpoint, such as a command or an entry of a server
    /// list. A target is never deserialized, so that a step's text cannot start a program.
    pub fn with_target(self, target: impl Into<Target>) -> Self {
        Self {
            target: Some(target.into()),
            ..self
        }
    }

    /// Sets the base URL of a server behind a path prefix. The endpoint may then be just a path.
    /// It and the message endpoint that HTTP+SSE announces are put under the base URL, unless they
    /// already are.
    pub fn with_base_url(self, url: &str) -> Self {
        Self {
            base_url: url.to_owned(),
            ..self
        }
    }

    /// Sets the connection to use or open. Any text can be an ID.
    pub fn with_connection_id(self, id: &str) -> Self {
        Self {
            connection_id: id.to_owned(),
            ..self
        }
    }

    /// Sets whether the connection stays open after the step. By default it is closed.
    pub fn with_keep_alive(self, keep_alive: bool) -> Self {
        Self { keep_alive, ..self }
    }

    /// Sets how long opening the connection may take, and each request on it.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self {
            timeout: Some(timeout),
            ..self
        }
    }

    /// Sets a bearer token. It is used in preference to a user name and password.
    pub fn with_bearer(self, token: &str) -> Self {
        Self {
            bearer_token: token.to_owned(),
            ..self
        }
    }

    /// Sets a user name and password for Basic authentication.
    pub fn with_basic(self, username: &str, password: &str) -> Self {
        Self {
            username: username.to_owned(),
            password: password.to_owned(),
            ..self
        }
    }

    /// The connection that the step uses.
    pub fn connection_id(&self) -> &str {
        non_blank(&self.connection_id).unwrap_or(Self::DEFAULT_CONNECTION)
    }

    /// Whether the connection stays open after the step.
    pub fn keep_alive(&self) -> bool {
        self.keep_alive
    }

    /// The endpoint as a base URL and a path: `http://localhost:8080` and `/sse`.
    ///
    /// # Errors
    ///
    /// If the step has no endpoint, or it is no URL.
    pub fn split_endpoint(&self) -> Result<(String, String), Error> {
        let Some(endpoint) = non_blank(self.endpoint.trim()) else {
            return Err(Error::usage(format_args!(
                "the connection {:?} is not open, so the step needs an endpoint; \
                 or keep it alive in an earlier step",
                self.connection_id()
            )));
        };
        if let Some(base_url) = non_blank(&self.base_url) {
            let base_url = parse_url(base_url)?;
            let base = base_url[..Position::AfterPath].trim_end_matches('/');
            return Ok((base.to_owned(), path_under(&base_url, endpoint)?));
        }
        let url = parse_url(endpoint)?;
        Ok((
            url[..Position::BeforePath].to_owned(),
            url[Position::BeforePath..].to_owned(),
        ))
    }

    /// The server to connect to, if the step's connection is not open.
    pub(super) fn target(&self) -> Result<Target, Error> {
        if let Some(target) = &self.target {
            return Ok(target.clone());
        }
        let (base, path) = self.split_endpoint()?;
        Ok(Target::from(base + &path))
    }

    /// The call that the step makes.
    pub(super) fn operation(&self) -> Result<Operation, Error> {
        let method = self.method.trim().to_ascii_lowercase();
        if !METHODS.contains(&method.as_str()) {
            return Err(Error::usage(format_args!(
                "a step's method is one of {}, not {:?}",
                METHODS.join(", "),
                self.method
            )));
        }
        Operation::new(
            &method,
            Some(&self.name),
            Arguments::parse_any_text(&self.arguments)?,
        )
    }

    /// Adds the step's timeout, base URL and credentials to `builder`.
    pub(super) fn configure(&self, mut builder: ClientBuilder) -> ClientBuilder {
        if let Some(timeout) = self.timeout {
            builder = builder.timeout(timeout).connect_timeout(timeout);
        }
        if let Some(base_url) = non_blank(&self.base_url) {
            builder = builder.base_url(base_url);
        }
        if let Some(token) = non_blank(&self.bearer_token) {
            return builder.bearer(token);
        }
        let username = self.username.trim();
        let password = non_blank(&self.password).unwrap_or_default();
        if username.is_empty() && password.is_empty() {
            return builder;
        }
        builder.basic(username, password)
    }
}

/// The path of `endpoint`, which is a URL or a path, without the prefix that `base_url` has.
fn path_under(base_url: &Url, endpoint: &str) -> Result<String, Error> {
    let path = if endpoint.contains("://") {
        parse_url(endpoint)?[Position::BeforePath..].to_owned()
    } else {
        format!("/{}", endpoint.trim_start_matches('/'))
    };
    match path.strip_prefix(base_url.path().trim_end_matches('/')) {
        Some(rest) if rest.starts_with('/') => Ok(rest.to_owned()),
        _ => Ok(path),
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step")
            .field("method", &self.method)
            .field("name", &Masker::new().mask(&self.name))
            .field("endpoint", &Masker::new().mask(&self.endpoint))
            .field("connection_id", &self.connection_id())
            .field("keep_alive", &self.keep_alive)
            .finish_non_exhaustive()
    }
}
