//! An endpoint with a port.

use std::{
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    ops::Deref,
};

use parking_lot::Mutex;
use tokio::{io::DuplexStream, runtime::Handle};

use super::{
    builder::ListenerBuilder,
    endpoint::Endpoint,
    port::{BoundPort, Port},
    thread::ListenerThread,
};
use crate::transport::{OpenPort, Security};

/// A running mock server: an [`Endpoint`] with a port and a thread of its own.
///
/// It serves Streamable HTTP at `/mcp` and HTTP+SSE at `/sse`. Since it has its own thread, it also
/// serves code under test that blocks. Mounting, verifying and the journal come from [`Endpoint`].
///
/// ```
/// use mcp_testkit_listener::{Listener, Mock, Reply};
///
/// let server = Listener::start().unwrap();
/// server.mount(Mock::tool("now").respond(Reply::text("noon")));
/// let url = server.url(); // give this to the code under test
/// ```
///
/// # Panics
///
/// Dropping it stops it, frees the port, and panics if [verification](Endpoint::verify) fails. So
/// keep it in the test itself, and give tasks and responders an [`endpoint`](Self::endpoint).
pub struct Listener {
    endpoint: Endpoint,
    address: SocketAddr,
    port: Mutex<Port>,
    security: Security,
    runtime: Handle,
    /// `None` if it runs on the host's runtime.
    thread: Option<ListenerThread>,
    verify_on_drop: bool,
}

impl Listener {
    /// Starts on a free loopback port, with every revision and transport.
    ///
    /// # Errors
    ///
    /// If the system gives no port or no thread.
    #[track_caller]
    pub fn start() -> io::Result<Self> {
        Self::builder().start()
    }

    /// Like [`start`](Self::start), on the caller's runtime. A client that goes through
    /// [`connect`](Self::connect) then works under tokio's paused clock, and so does the journal.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use mcp_testkit_listener::{Listener, Mock, Reply};
    /// # use mcp_testkit_client::Client;
    /// #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// async fn main() {
    ///     let server = Listener::start_local().unwrap();
    ///     server.mount(Mock::tool("slow").respond(Reply::text("done").after_delay(Duration::from_secs(20))));
    ///
    ///     let client = Client::builder().connect_stream(server.connect()).await.unwrap();
    ///     client.call_tool("slow", ()).await.unwrap(); // it takes no real time
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If the system gives no port, and outside a tokio runtime.
    #[track_caller]
    pub fn start_local() -> io::Result<Self> {
        let runtime = Handle::try_current().map_err(|_| {
            io::Error::other("`start_local` needs a tokio runtime; outside one, use `start`")
        })?;
        Self::builder().runtime(runtime).start()
    }

    /// Options for a listener.
    #[track_caller]
    pub fn builder() -> ListenerBuilder {
        ListenerBuilder::default()
    }

    /// Starts to serve on `port`, which is bound to the builder's address.
    pub(crate) fn on_port(mut builder: ListenerBuilder, port: BoundPort) -> io::Result<Self> {
        let address = port.address();
        let security = builder.security.clone();
        let verify_on_drop = builder.verify_on_drop;
        let host_runtime = builder.runtime.take();
        let endpoint = builder.endpoint();
        let engine = endpoint.engine().clone();

        let (thread, runtime) = match host_runtime {
            Some(runtime) => (None, runtime),
            None => {
                let (thread, runtime) = ListenerThread::start(engine.shared.shutdown.clone())?;
                (Some(thread), runtime)
            }
        };
        let port = OpenPort::serve(engine, port.listen()?, security.clone(), &runtime)?;
        Ok(Self {
            endpoint,
            address,
            port: Mutex::new(Port::Open(port)),
            security,
            runtime,
            thread,
            verify_on_drop,
        })
    }

    /// The URL for Streamable HTTP.
    pub fn url(&self) -> String {
        format!("{}/mcp", self.base_url())
    }

    /// The URL for HTTP+SSE.
    pub fn sse_url(&self) -> String {
        format!("{}{}", self.base_url(), self.endpoint.options().sse_path)
    }

    /// The scheme, address and port, such as `http://127.0.0.1:40123`.
    pub fn base_url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        let scheme = if self.endpoint.options().is_https {
            "https"
        } else {
            "http"
        };
        format!("{scheme}://{address}")
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Stops as a server does that has crashed: every connection breaks, sessions are lost, and the
    /// port refuses new connections. The mocks, their counts and the journal stay.
    ///
    /// ```
    /// # use mcp_testkit_client::Client;
    /// # #[tokio::main] async fn main() {
    /// let server = mcp_testkit_listener::Listener::start().unwrap();
    /// server.stop();
    /// assert!(Client::connect(server.url()).await.is_err());
    /// server.restart().unwrap();
    /// assert!(Client::connect(server.url()).await.is_ok());
    /// # }
    /// ```
    pub fn stop(&self) {
        self.port.lock().close_and_reserve(self.address);
        self.endpoint.engine().end_all_sessions();
    }

    /// Serves again at the same address. If it is running, it [stops](Self::stop) first.
    ///
    /// # Errors
    ///
    /// If another program has taken the port.
    pub fn restart(&self) -> io::Result<()> {
        self.stop();
        let mut port = self.port.lock();
        let socket = port.take_reserved(self.address)?.listen()?;
        let engine = self.endpoint.engine().clone();
        *port = Port::Open(OpenPort::serve(
            engine,
            socket,
            self.security.clone(),
            &self.runtime,
        )?);
        Ok(())
    }

    /// Like [`Endpoint::connect`], but served on the listener's runtime.
    pub fn connect(&self) -> DuplexStream {
        let _inside = self.runtime.enter();
        self.endpoint.connect()
    }

    /// Blocks until one of the waits ends, in a test that is not async.
    ///
    /// ```
    /// # use mcp_testkit_listener::{Listener, matchers::method};
    /// # let server = Listener::start().unwrap();
    /// # let client = server.block_on(mcp_testkit_client::Client::connect(server.url())).unwrap();
    /// # server.block_on(client.list_tools()).unwrap();
    /// let call = server.block_on(server.wait_for(method("tools/list"))).unwrap();
    /// ```
    ///
    /// # Panics
    ///
    /// In async code, which awaits instead.
    #[doc(alias = "blocking_wait_for", alias = "wait_for_blocking")]
    #[track_caller]
    pub fn block_on<F: Future>(&self, wait: F) -> F::Output {
        self.runtime.block_on(wait)
    }

    /// A handle that can be cloned and moved into tasks. It stops when the listener does.
    pub fn endpoint(&self) -> Endpoint {
        self.endpoint.clone()
    }
}

impl Deref for Listener {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let verdict = if self.verify_on_drop {
            self.endpoint.verify_unreported()
        } else {
            Ok(())
        };
        self.endpoint.engine().stop();
        *self.port.get_mut() = Port::Closed;
        if let Some(thread) = self.thread.take() {
            thread.join();
        }
        if let Err(error) = verdict {
            error.panic_on_drop();
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Listener").field(&self.url()).finish()
    }
}
