//! The flags for OAuth, and signing in through a browser.

use std::{path::PathBuf, time::Duration};

use clap::{Args, ValueEnum};
use mcp_testkit_client::{
    Error, Url,
    oauth::{Headless, OAuth, SignIn},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use crate::{failure::Failure, notes::print_note};

const SECRET_VARIABLE: &str = "MCP_TESTKIT_CLIENT_SECRET";
/// How long a person has to sign in.
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(300);
/// How much of the browser's request is read.
const MAX_HEAD_BYTES: u64 = 64 * 1024;
const CLOSING_PAGE: &[u8] = b"HTTP/1.1 200 OK\r\n\
    content-type: text/plain\r\n\
    connection: close\r\n\r\n\
    You can close this page.";

#[derive(Args)]
#[command(next_help_heading = "OAuth")]
pub(crate) struct OAuthFlags {
    /// Sign in with OAuth when the server asks for it
    #[arg(long, value_name = "FLOW")]
    oauth: Option<Flow>,
    /// A registered client. Its secret, if it has one, is read from MCP_TESTKIT_CLIENT_SECRET
    #[arg(long, value_name = "ID", requires = "oauth")]
    client_id: Option<String>,
    /// With client-credentials, a PEM private key that signs a JWT in place of a secret
    #[arg(long, value_name = "FILE", requires = "client_id")]
    client_key: Option<PathBuf>,
    /// The `kid` of that key
    #[arg(long, value_name = "ID", requires = "client_key")]
    client_key_id: Option<String>,
    /// A scope to ask for besides those that the server names; repeatable
    #[arg(long, requires = "oauth")]
    scope: Vec<String>,
    /// Accept an issuer that differs by a trailing slash from the one that the server names
    #[arg(long, requires = "oauth")]
    allow_issuer_slash: bool,
    /// The loopback port that the browser is sent back to
    #[arg(long, value_name = "PORT", default_value_t = 8976)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    callback_port: u16,
}

#[derive(Clone, Copy, ValueEnum)]
enum Flow {
    /// Prints a URL to open, and waits for the browser to come back
    Browser,
    /// For an authorization server that consents by itself
    Headless,
    /// With the client's own id, and its secret or key
    ClientCredentials,
}

impl OAuthFlags {
    /// These flags, for another command.
    pub(crate) fn words(&self) -> Vec<String> {
        let Some(flow) = self.oauth.and_then(|flow| flow.to_possible_value()) else {
            return Vec::new();
        };
        let mut words = vec![
            format!("--oauth={}", flow.get_name()),
            format!("--callback-port={}", self.callback_port),
        ];
        words.extend(self.client_id.iter().map(|id| format!("--client-id={id}")));
        words.extend(
            self.client_key
                .iter()
                .map(|file| format!("--client-key={}", file.display())),
        );
        words.extend(
            self.client_key_id
                .iter()
                .map(|id| format!("--client-key-id={id}")),
        );
        words.extend(self.scope.iter().map(|scope| format!("--scope={scope}")));
        if self.allow_issuer_slash {
            words.push("--allow-issuer-slash".to_owned());
        }
        words
    }

    pub(crate) fn credentials(&self) -> Result<Option<OAuth>, Failure> {
        let Some(flow) = self.oauth else {
            return Ok(None);
        };
        let id = self.client_id.as_deref();
        // A server must not get two proofs.
        let secret = client_secret().filter(|_| self.client_key.is_none());
        let mut oauth = match flow {
            Flow::ClientCredentials if let (Some(id), Some(file)) = (id, &self.client_key) => {
                let pem = std::fs::read(file).map_err(|error| {
                    Failure::usage(format_args!("cannot read {}: {error}", file.display()))
                })?;
                OAuth::private_key_jwt(id, pem, self.client_key_id.as_deref())
            }
            _ if self.client_key.is_some() => {
                return Err(Failure::usage(
                    "--client-key needs --oauth client-credentials",
                ));
            }
            Flow::Browser => OAuth::user(sign_in_with_browser),
            Flow::Headless => OAuth::user(Headless),
            Flow::ClientCredentials => {
                let (Some(id), Some(secret)) = (id, &secret) else {
                    return Err(Failure::usage(format_args!(
                        "client-credentials needs --client-id and the variable {SECRET_VARIABLE}, or --client-key"
                    )));
                };
                OAuth::client_credentials(id, secret)
            }
        };
        if let Some(id) = id {
            oauth = oauth.with_client(id, secret.as_deref());
        }
        if self.allow_issuer_slash {
            oauth = oauth.allow_issuer_slash();
        }
        let scopes = self
            .scope
            .iter()
            .flat_map(|scopes| scopes.split_whitespace());
        let redirect_uri = format!("http://127.0.0.1:{}/callback", self.callback_port);
        Ok(Some(
            oauth.with_scopes(scopes).with_redirect_uri(&redirect_uri),
        ))
    }
}

/// The secret from the environment. A blank one counts as none.
fn client_secret() -> Option<String> {
    let value = std::env::var(SECRET_VARIABLE).ok()?;
    match value.trim() {
        "" => None,
        secret => Some(secret.to_owned()),
    }
}

/// Prints the URL to open, and gives the URL that the browser is sent back to.
async fn sign_in_with_browser(request: SignIn) -> Result<Url, Error> {
    let callback = request.redirect_uri();
    let bound = TcpListener::bind(("127.0.0.1", callback.port().unwrap_or(80))).await;
    let listener = bound.map_err(|error| {
        let context = format!("cannot listen at {callback}; choose another --callback-port");
        Error::transport(context, error)
    })?;
    print_note(format_args!("To sign in, open:\n{}", request.url()));
    tokio::time::timeout(SIGN_IN_TIMEOUT, wait_for_callback(&listener, callback))
        .await
        .map_err(|elapsed| Error::transport("nobody signed in within five minutes", elapsed))
}

async fn wait_for_callback(listener: &TcpListener, callback: &Url) -> Url {
    // Browsers also open connections that they never use, so all are read at once.
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Ok((stream, _)) = listener.accept() => {
                connections.spawn(read_callback(stream, callback.clone()));
            }
            // A narrower pattern would disable this branch after any other request.
            Some(finished) = connections.join_next() => {
                if let Ok(Some(url)) = finished {
                    return url;
                }
            }
            else => tokio::task::yield_now().await,
        }
    }
}

/// Reads one request. If it is for the callback, answers it and gives its whole URL.
async fn read_callback(mut stream: TcpStream, callback: Url) -> Option<Url> {
    let mut lines = BufReader::new((&mut stream).take(MAX_HEAD_BYTES)).lines();
    let request_line = lines.next_line().await.ok()??;
    // The headers are read too, because closing with unread input would reset the connection.
    while !lines.next_line().await.ok()??.is_empty() {}
    let target = request_line.split(' ').nth(1)?;
    let url = callback.join(target).ok()?;
    if url.path() != callback.path() {
        return None;
    }
    _ = stream.write_all(CLOSING_PAGE).await;
    Some(url)
}
