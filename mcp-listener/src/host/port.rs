//! A listener's port, through its stops and restarts.

use std::{
    io,
    net::{SocketAddr, TcpListener},
};

use socket2::{Domain, Socket, Type};

use crate::transport::OpenPort;

/// How many connections may wait to be accepted.
const BACKLOG: i32 = 4096;

/// What a listener holds of its port.
pub(super) enum Port {
    Open(#[expect(dead_code, reason = "dropping it closes the port")] OpenPort),
    /// It refuses connections, but the system does not give it to a test that runs beside ours.
    Reserved(BoundPort),
    Closed,
}

impl Port {
    pub(super) fn close_and_reserve(&mut self, address: SocketAddr) {
        if matches!(self, Self::Open(_)) {
            *self = Self::Closed;
            // macOS lets a connection to such a port hang, where an outage must refuse it. If
            // binding fails, a restart tries again and reports why.
            if !cfg!(target_vendor = "apple")
                && let Ok(port) = BoundPort::new(address)
            {
                *self = Self::Reserved(port);
            }
        }
    }

    pub(super) fn take_reserved(&mut self, address: SocketAddr) -> io::Result<BoundPort> {
        match std::mem::replace(self, Self::Closed) {
            Self::Reserved(port) => Ok(port),
            closing => {
                drop(closing);
                BoundPort::new(address)
            }
        }
    }
}

/// A socket that has an address, and does not listen yet.
pub(crate) struct BoundPort {
    socket: Socket,
    address: SocketAddr,
}

impl BoundPort {
    pub(super) fn new(wanted: SocketAddr) -> io::Result<Self> {
        let bind = || {
            let socket = Socket::new(Domain::for_address(wanted), Type::STREAM, None)?;
            // On Windows this would let two listeners share a port.
            socket.set_reuse_address(cfg!(unix))?;
            socket.set_nonblocking(true)?;
            socket.bind(&wanted.into())?;
            let address = socket.local_addr()?.as_socket().unwrap_or(wanted);
            Ok(Self { socket, address })
        };
        bind().map_err(|error| cannot_listen(wanted, &error))
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(super) fn listen(self) -> io::Result<TcpListener> {
        match self.socket.listen(BACKLOG) {
            Ok(()) => Ok(self.socket.into()),
            Err(error) => Err(cannot_listen(self.address, &error)),
        }
    }
}

fn cannot_listen(address: SocketAddr, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
}
