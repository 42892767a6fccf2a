//! Opening, sharing and closing the connections that steps name.

use std::{collections::BTreeMap, fmt, sync::Arc};

use futures_util::future::join_all;
use mcp_testkit_core::RawJson;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::step::Step;
use crate::{
    client::{Client, ClientBuilder},
    error::Error,
};

/// The connections that steps have kept open, by their IDs. Dropping it frees them.
///
/// ```
/// use mcp_testkit_client::steps::{Connections, Step};
///
/// # async fn test(url: &str) {
/// let connections = Connections::new();
/// let list = Step::new("tools/list").with_endpoint(url).with_keep_alive(true);
/// println!("{}", connections.run(&list).await.unwrap());
/// connections.close_all().await;
/// # }
/// ```
#[derive(Default)]
pub struct Connections {
    builder: ClientBuilder,
    /// Steps that race on one ID share its slot, and so open one connection.
    slots: Mutex<BTreeMap<String, Arc<Slot>>>,
}

/// The place for the client of one ID. It is empty until a step has connected.
type Slot = OnceCell<Client>;

/// One step's use of a slot. It applies the step's keep-alive even if the step is dropped midway.
struct Lease<'a> {
    connections: &'a Connections,
    step: &'a Step,
    /// `None` once the lease is released.
    slot: Option<Arc<Slot>>,
}

impl Lease<'_> {
    /// Stops using the slot. Gives its client if that is to be closed and no other step uses it.
    fn release(&mut self) -> Option<Client> {
        let slot = self.slot.take()?;
        let id = self.step.connection_id();
        let mut slots = self.connections.slots.lock();
        let should_remove = if slot.initialized() {
            !self.step.keep_alive()
        } else {
            // Nothing connected. If only the map and this lease hold the slot, no other step will.
            Arc::strong_count(&slot) == 2
        };
        // The ID may have been closed and opened again while this step ran.
        let is_current = slots
            .get(id)
            .is_some_and(|listed| Arc::ptr_eq(listed, &slot));
        if should_remove && is_current {
            slots.remove(id);
        }
        // Only the last holder of the slot gets the client.
        Arc::into_inner(slot)?.into_inner()
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

impl Connections {
    /// Starts with no connections.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens connections with these options, to which each step adds its own.
    pub fn from_builder(builder: ClientBuilder) -> Self {
        Self {
            builder,
            slots: Mutex::default(),
        }
    }

    /// Runs a step, and gives its result as JSON.
    ///
    /// If its connection is open, the step's endpoint, timeout and credentials are ignored. Unless
    /// the step keeps it alive, the connection is closed afterwards, also when the step failed;
    /// other steps that are still using it finish first.
    ///
    /// # Errors
    ///
    /// If the step is incomplete, no connection can be made, or the call fails.
    pub async fn run(&self, step: &Step) -> Result<RawJson, Error> {
        let mut lease = Lease {
            connections: self,
            step,
            slot: None,
        };
        let slot = lease.slot.insert(self.slot_for(step.connection_id()));
        let outcome = self.run_in(slot, step).await;
        if let Some(client) = lease.release() {
            client.close().await;
        }
        outcome
    }

    /// The slot of `id`. It is a new one if there was none, or if its connection has ended.
    fn slot_for(&self, id: &str) -> Arc<Slot> {
        let mut slots = self.slots.lock();
        let slot = slots.entry(id.to_owned()).or_default();
        if slot.get().is_some_and(Client::is_closed) {
            *slot = Arc::default();
        }
        slot.clone()
    }

    async fn run_in(&self, slot: &Slot, step: &Step) -> Result<RawJson, Error> {
        let operation = step.operation()?;
        let client = slot.get_or_try_init(|| self.connect(step)).await?;
        operation.run(client).await
    }

    async fn connect(&self, step: &Step) -> Result<Client, Error> {
        let builder = step.configure(self.builder.clone());
        builder.connect(step.target()?).await
    }

    /// The IDs of the open connections, sorted.
    pub fn open_ids(&self) -> Vec<String> {
        self.slots
            .lock()
            .iter()
            .filter(|(_, slot)| open_client(slot).is_some())
            .map(|(id, _)| id.clone())
            .collect()
    }

    /// The client of an open connection, for its journal or for the host's own calls.
    pub fn client(&self, id: &str) -> Option<Client> {
        let slots = self.slots.lock();
        open_client(slots.get(id)?).cloned()
    }

    /// Closes a connection, and fails the steps that are using it. Returns whether it was open.
    pub async fn close(&self, id: &str) -> bool {
        let slot = self.slots.lock().remove(id);
        let Some(client) = slot.as_deref().and_then(open_client) else {
            return false;
        };
        client.close().await;
        true
    }

    /// Closes all connections.
    pub async fn close_all(&self) {
        let slots = std::mem::take(&mut *self.slots.lock());
        let clients = slots.values().filter_map(|slot| slot.get());
        join_all(clients.map(Client::close)).await;
    }
}

fn open_client(slot: &Slot) -> Option<&Client> {
    slot.get().filter(|client| !client.is_closed())
}

impl fmt::Debug for Connections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connections")
            .field(&self.open_ids())
            .finish()
    }
}
