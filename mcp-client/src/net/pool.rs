//! Keeping connections open, and sending each request on one that is free.
//!
//! The general pool of `hyper-util` does the same. It starts a task for each response that is a
//! stream and races a new connection against every wait. With it, pooling takes 6% of the client's
//! time in a profile of the `clients` benchmark.

use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Request, Response, header};
use http_body_util::Full;
use hyper::{
    body::Incoming,
    client::conn::http1::{self, SendRequest},
};
use parking_lot::Mutex;

use super::{address::Address, dialer::Dialer};
use crate::{error::Error, target::show_url};

/// A connection that has had no request for this long is not used again, since a router on the way
/// may have forgotten it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(90);

pub(super) struct Pool {
    dialer: Dialer,
    /// Those whose response has begun, oldest first. One is free when all of its body is read.
    connections: Mutex<Vec<Connection>>,
}

struct Connection {
    sender: SendRequest<Full<Bytes>>,
    /// The address that it was opened for. It serves all of that origin.
    address: Address,
    /// Whether it leads to a proxy of plain HTTP, which must be sent whole URLs.
    is_proxied: bool,
    last_used: Instant,
}

impl Pool {
    pub(super) fn new(dialer: Dialer) -> Self {
        Self {
            dialer,
            connections: Mutex::default(),
        }
    }

    /// Sends `request` to `address`, and gives the response as soon as its head has come.
    ///
    /// It never repeats a call that may have run: hyper gives a request back only if none of it was
    /// written.
    pub(super) async fn send(
        &self,
        address: &Address,
        mut request: Request<Full<Bytes>>,
    ) -> Result<Response<Incoming>, Error> {
        loop {
            let (mut connection, is_reused) = match self.take_free(address) {
                Some(connection) => (connection, true),
                // Boxed, so that a request on an open connection does not carry this future.
                None => (Box::pin(self.connect(address)).await?, false),
            };
            *request.uri_mut() = if connection.is_proxied {
                if let Some(credentials) = self.dialer.proxy_credentials(&address.uri) {
                    request
                        .headers_mut()
                        .insert(header::PROXY_AUTHORIZATION, credentials);
                }
                address.uri.clone()
            } else {
                address.path.clone()
            };
            match connection.sender.try_send_request(request).await {
                Ok(response) => {
                    self.connections.lock().push(connection);
                    return Ok(response);
                }
                Err(mut failure) => match failure.take_message() {
                    // The server had closed the connection.
                    Some(unsent) if is_reused => request = unsent,
                    _ => return Err(request_error(address, failure.into_error())),
                },
            }
        }
    }

    /// Takes the one that was used last, which the server is least likely to be closing just now.
    fn take_free(&self, address: &Address) -> Option<Connection> {
        let now = Instant::now();
        let mut connections = self.connections.lock();
        connections.retain(|it| !it.sender.is_closed() && now - it.last_used < IDLE_TIMEOUT);
        let free = connections
            .iter()
            .rposition(|it| it.sender.is_ready() && it.address.has_origin_of(address))?;
        Some(Connection {
            last_used: now,
            ..connections.remove(free)
        })
    }

    async fn connect(&self, address: &Address) -> Result<Connection, Error> {
        let stream = self
            .dialer
            .open(&address.uri)
            .await
            .map_err(Error::into_unsent)?;
        let is_proxied = stream.is_proxied;
        let handshake = http1::handshake(stream).await;
        let (sender, connection) = handshake.map_err(|error| request_error(address, error))?;
        // It ends when its sender is dropped and its response is over. Its errors reach the request.
        tokio::spawn(connection);
        Ok(Connection {
            sender,
            address: address.clone(),
            is_proxied,
            last_used: Instant::now(),
        })
    }
}

fn request_error(address: &Address, error: hyper::Error) -> Error {
    Error::transport(
        format_args!("the request to {} failed", show_url(&address.url)),
        error,
    )
}
