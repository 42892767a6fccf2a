//! The handle through which a test steers and checks a mock server.

use std::{collections::HashSet, fmt, io, sync::Arc};

use mcp_testkit_core::{
    Journal, RawJson,
    journal::{Entry, Exchange},
    model::{Change, Task},
};
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};

use super::{normalize_path, service::HttpService};
use crate::{
    call::Call,
    hooks::Route,
    matchers::Matcher,
    mock::{Fixture, Mounted, MountedMock, Scoped},
    output::Stderr,
    pipeline::{Engine, EngineOwner},
    shared::Options,
    transport,
};

/// How many bytes a connection in memory buffers in each direction.
const PIPE_BYTES: usize = 64 * 1024;

/// A mock server without a socket: its mocks, sessions and journal. Clones are one endpoint, and
/// dropping the last one ends its sessions and tasks.
///
/// A [`Listener`](crate::Listener) is an endpoint with a port. For one without, use
/// [`ListenerBuilder::endpoint`](crate::ListenerBuilder::endpoint), then serve it over a byte
/// stream or as part of your own HTTP server.
///
/// ```
/// use mcp_testkit_listener::{Listener, Mock, Reply};
/// # use mcp_testkit_client::Client;
///
/// # #[tokio::main] async fn main() {
/// let endpoint = Listener::builder().endpoint();
/// endpoint.mount(Mock::tool("now").respond(Reply::text("noon")).expect(1));
///
/// let client = Client::builder().connect_stream(endpoint.connect()).await.unwrap();
/// client.call_tool("now", ()).await.unwrap();
/// endpoint.verify().unwrap(); // an endpoint checks nothing on drop
/// # }
/// ```
#[derive(Clone)]
pub struct Endpoint {
    owner: Arc<EngineOwner>,
}

impl Endpoint {
    pub(super) fn new(owner: EngineOwner) -> Self {
        Self {
            owner: Arc::new(owner),
        }
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.owner.engine
    }

    pub(super) fn options(&self) -> &Options {
        &self.engine().shared.options
    }

    /// Mounts a [`Mock`](crate::Mock) or a [`Fixture`]. Connected clients hear of new list entries
    /// only through [`notify`](Self::notify).
    pub fn mount(&self, mocks: impl Into<Fixture>) -> Mounted {
        Mounted::new(&self.engine().registry, mocks.into(), false)
    }

    /// Mounts mocks until the guard is dropped. Mocks that were mounted earlier come first; see
    /// [`mount_override`](Self::mount_override).
    pub fn mount_scoped(&self, mocks: impl Into<Fixture>) -> Scoped {
        Scoped(self.mount(mocks))
    }

    /// Like [`mount_scoped`](Self::mount_scoped), but the mocks come before all others, whatever
    /// their priority. Of several overrides, the latest comes first.
    pub fn mount_override(&self, mocks: impl Into<Fixture>) -> Scoped {
        Scoped(Mounted::new(&self.engine().registry, mocks.into(), true))
    }

    /// Puts `mocks` in the place of `earlier` in one step, and tells subscribers that the lists and
    /// resources of both have changed. What `earlier` expected is not checked.
    pub fn replace(&self, earlier: &Mounted, mocks: impl Into<Fixture>) -> Mounted {
        let (mounted, changes) = earlier.replace(&self.engine().registry, mocks.into());
        for change in changes {
            self.notify(&change);
        }
        mounted
    }

    /// Each mock that is mounted, in the order of mounting.
    pub fn mocks(&self) -> Vec<MountedMock> {
        MountedMock::all_of(&self.engine().registry)
    }

    /// Forgets all mocks, expectations, failures, tasks and the journal. Sessions stay open.
    pub fn reset(&self) {
        self.expire_tasks();
        self.engine().registry.clear();
        self.engine().shared.problems.clear();
        self.engine().shared.warnings.clear();
        self.engine().shared.recorder.forget_panic();
        self.engine().shared.reported_problems.lock().clear();
        self.journal().clear();
    }

    /// Everything that went over the wire, and the rules that clients broke.
    pub fn journal(&self) -> &Journal {
        self.engine().shared.recorder.journal()
    }

    /// The requests in the journal that `matcher` wants, each with its response. Of a call that
    /// took several rounds of questions, it gives the last.
    pub fn calls(&self, matcher: impl Matcher) -> Vec<Exchange> {
        let mut exchanges = self.journal().exchanges();
        let resumed: HashSet<_> = exchanges.iter().filter_map(token_in_request).collect();
        exchanges.retain(|exchange| {
            let has_later_round =
                token_in_result(exchange).is_some_and(|token| resumed.contains(&token));
            !has_later_round && self.matching_call(exchange.request(), &matcher).is_some()
        });
        exchanges
    }

    /// Announces a change to every client that subscribed to it, and gives their number. In the
    /// handshake era every session hears of changes to lists.
    pub fn notify(&self, change: &Change) -> usize {
        self.engine().sessions.notify(change)
    }

    /// How many sessions are open. Each HTTP+SSE or stdio connection is one.
    pub fn session_count(&self) -> usize {
        self.engine().sessions.count()
    }

    /// Ends every session, as a restart of the server would.
    pub fn expire_sessions(&self) {
        self.engine().sessions.end_all();
    }

    /// Ends every `subscriptions/listen` stream. The stateless era has those in place of sessions.
    pub fn end_subscriptions(&self) {
        self.engine().sessions.complete_subscriptions();
    }

    /// The state of each task that has not expired, oldest first.
    pub fn tasks(&self) -> Vec<Task> {
        let all = self.engine().sessions.tasks().all();
        all.iter()
            .filter_map(|task| task.to_json(task.revision()).decode().ok())
            .collect()
    }

    /// Forgets every task, as if its time were up.
    pub fn expire_tasks(&self) {
        self.engine().sessions.tasks().forget_all();
    }

    /// Tells each client that was [sent to `url`](crate::model::Question::elicit_url) that its user
    /// has finished there, and gives the number of notifications. Only 2025-11-25 has them.
    pub fn complete_elicitation(&self, url: &str) -> usize {
        self.engine().sessions.complete_elicitation(url)
    }

    /// Ends every session, stream and call in flight, and forgets the mocks, for good. Dropping the
    /// last clone does the same, but a host may have to end an endpoint that others still hold.
    pub fn shut_down(&self) {
        self.engine().stop();
    }

    /// Serves the process's standard input and output until the input ends.
    ///
    /// # Errors
    ///
    /// If reading or writing fails.
    pub async fn serve_stdio(&self) -> io::Result<()> {
        transport::serve_stdio(self.engine().clone()).await
    }

    /// Serves one client over any byte stream, framed as stdio is, until the client closes it.
    ///
    /// # Errors
    ///
    /// If reading or writing fails.
    pub async fn serve_stream(&self, stream: impl AsyncRead + AsyncWrite) -> io::Result<()> {
        transport::serve_stream(self.engine().clone(), stream, Stderr::Absent).await
    }

    /// Like [`serve_stream`](Self::serve_stream), for a bridge that also stands in for the server's
    /// standard error.
    #[doc(hidden)]
    pub async fn serve_bridge(&self, stream: impl AsyncRead + AsyncWrite) -> io::Result<()> {
        transport::serve_stream(self.engine().clone(), stream, Stderr::Bridged).await
    }

    /// The client's end of a new connection in memory, framed as stdio is. With no socket
    /// involved, it works under tokio's paused clock.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn connect(&self) -> DuplexStream {
        let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
        tokio::spawn(transport::serve_stream(
            self.engine().clone(),
            ours,
            Stderr::Absent,
        ));
        theirs
    }

    /// A hyper and tower service for the paths under `prefix` of your own server: `{prefix}/mcp`,
    /// `{prefix}/sse` and `{prefix}/messages`. Requests may come with the prefix or without.
    pub fn service(&self, prefix: &str) -> HttpService {
        HttpService {
            endpoint: self.clone(),
            prefix: normalize_path(prefix).into(),
        }
    }

    /// Serves another endpoint under `prefix` of this one, so that many share a port.
    pub fn nest(&self, prefix: &str, endpoint: &Self) {
        let prefix = normalize_path(prefix);
        let replaced = self
            .engine()
            .nested
            .write()
            .insert(prefix, endpoint.owner.clone());
        // Dropping an endpoint may stop it, which must not happen under the lock.
        drop(replaced);
    }

    /// Stops serving the endpoint under `prefix`, and gives it back.
    pub fn unnest(&self, prefix: &str) -> Option<Self> {
        let owner = self
            .engine()
            .nested
            .write()
            .remove(&normalize_path(prefix))?;
        Some(Self { owner })
    }

    /// Has `route` answer the HTTP requests for `prefix` and the paths below it. The longest prefix
    /// wins, and the paths of MCP and of nested endpoints come first.
    pub fn route(&self, prefix: &str, route: impl Route) {
        let prefix = normalize_path(prefix);
        let replaced = self.engine().routes.write().insert(prefix, Arc::new(route));
        // A host's value must not be dropped under the lock.
        drop(replaced);
    }

    pub(super) fn matching_call(&self, entry: &Entry, matcher: &impl Matcher) -> Option<Call> {
        let engine = self.engine();
        Call::from_entry(entry, &engine.shared, &engine.sessions)
            .filter(|call| matcher.matches(call))
    }
}

/// The token with which a stateless request resumes an earlier round of questions.
fn token_in_request(exchange: &Exchange) -> Option<RawJson> {
    exchange.request().message()?.params()?.get("requestState")
}

/// The token that a stateless result hands out for the next round.
fn token_in_result(exchange: &Exchange) -> Option<RawJson> {
    exchange.result()?.get("requestState")
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("sessions", &self.session_count())
            .finish_non_exhaustive()
    }
}
