//! Where one server is, and how to speak to it.

use std::fmt;

use mcp_testkit_core::{Masker, TransportKind};
use percent_encoding::percent_decode_str;
use tokio::io::DuplexStream;
use url::Url;

use super::{
    command::Command,
    in_process::Starter,
    urls::{MAX_SHOWN_URL_LENGTH, parse_url},
};

/// A server: a URL, a [`Command`] that starts one, or one [in this process](Self::in_process). Text
/// converts into a URL target, and a command of `std` or tokio into a command.
///
/// ```
/// use mcp_testkit_client::Target;
///
/// let staging = Target::from("https://mcp.example/mcp").with_header("x-tenant", "7");
/// let local = Target::from(std::process::Command::new("my-server").arg("--stdio"));
/// ```
///
/// It is checked when the client connects.
#[derive(Clone, PartialEq, Eq)]
pub struct Target {
    pub(crate) place: Place,
    pub(crate) transport: Option<TransportKind>,
    pub(crate) headers: Vec<(String, String)>,
}

/// How a server is reached. A URL stays text until the client connects.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Place {
    Url(String),
    Command(Command),
    InProcess(Starter),
}

impl Target {
    fn new(place: Place) -> Self {
        Self {
            place,
            transport: None,
            headers: Vec::new(),
        }
    }

    /// A server in this process, framed as stdio is. Each connection calls `start` with the server's
    /// end of a new stream in memory, and runs its future as a task.
    ///
    /// ```
    /// use mcp_testkit_client::{Client, Target};
    ///
    /// # async fn serve(stream: tokio::io::DuplexStream) -> std::io::Result<()> {
    /// #     mcp_testkit_listener::Listener::builder().endpoint().serve_stream(stream).await
    /// # }
    /// # #[tokio::main] async fn main() {
    /// // With rmcp, this is `|stream| MyServer::new().serve(stream)`.
    /// let client = Client::connect(Target::in_process(|stream| serve(stream))).await.unwrap();
    /// # }
    /// ```
    ///
    /// The future may serve until the stream ends, or give a handle on a running server, which is
    /// then kept as long as the connection. Its error or panic is what the client's calls fail
    /// with. After [`close`](crate::Client::close), a panic also fails
    /// [`verify`](crate::Client::verify).
    pub fn in_process<F, T, E>(start: impl Fn(DuplexStream) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: Send + 'static,
        E: fmt::Display,
    {
        Self::new(Place::InProcess(Starter::new(start)))
    }

    /// Sends this header to the server, unless the builder sets one of the same name.
    #[must_use]
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Uses this transport, unless the builder pins one.
    #[must_use]
    pub fn with_transport(mut self, transport: TransportKind) -> Self {
        self.transport = Some(transport);
        self
    }

    /// The URL, if the target is one.
    pub fn url(&self) -> Option<&str> {
        match &self.place {
            Place::Url(url) => Some(url),
            Place::Command(_) | Place::InProcess(_) => None,
        }
    }

    /// A masker that knows the secrets in the target's URL, headers, arguments and environment.
    pub fn masker(&self) -> Masker {
        let mut masker = Masker::new();
        for (name, value) in &self.headers {
            masker = masker.with_named(name, value);
        }
        match &self.place {
            Place::Url(url) => with_url_secrets(masker, url),
            Place::Command(command) => command.add_secrets(masker),
            Place::InProcess(_) => masker,
        }
    }
}

/// Adds the password and the secret query parameters of `url` to `masker`.
fn with_url_secrets(mut masker: Masker, url: &str) -> Masker {
    let Ok(url) = parse_url(url) else {
        return masker;
    };
    for (name, value) in url.query_pairs() {
        masker = masker.with_named(&name, &value);
    }
    if let Some(password) = url.password() {
        masker = masker.with_named(
            "password",
            &percent_decode_str(password).decode_utf8_lossy(),
        );
    }
    masker
}

/// Implements `From` for each type that a URL is commonly held in.
macro_rules! from_url {
    ($($kind:ty),*) => {$(
        impl From<$kind> for Target {
            fn from(url: $kind) -> Self {
                Self::new(Place::Url(url.to_string()))
            }
        }
    )*};
}

from_url!(&str, String, &String, Url, &Url);

/// Implements `From` for each type that converts into a command.
macro_rules! from_command {
    ($($kind:ty),*) => {$(
        impl From<$kind> for Target {
            fn from(command: $kind) -> Self {
                Self::new(Place::Command(command.into()))
            }
        }
    )*};
}

from_command!(
    Command,
    std::process::Command,
    &std::process::Command,
    &mut std::process::Command,
    tokio::process::Command,
    &tokio::process::Command,
    &mut tokio::process::Command
);

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Url(url) => {
                f.write_str(&self.masker().excerpt(url.as_bytes(), MAX_SHOWN_URL_LENGTH))
            }
            Place::Command(command) => write!(f, "{command:?}"),
            Place::InProcess(_) => f.write_str("in this process"),
        }
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Target({self})")
    }
}
