//! The isolated servers that tests have made, and their expiry.

use std::{
    collections::HashMap,
    sync::{Arc, Once, Weak},
    time::Duration,
};

use mcp_testkit_listener::{Endpoint, ListenerBuilder, MocksFile, http::StatusCode};
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{mocks::Files, refused::Refused};
use crate::token::random_hex;

/// The id of the endpoint that the API is served on.
const DEFAULT_ID: &str = "default";

/// An endpoint that the API steers.
pub(super) struct Server {
    pub(super) endpoint: Endpoint,
    pub(super) files: Mutex<Files>,
    last_use: Mutex<LastUse>,
    is_deleted: watch::Sender<bool>,
}

struct LastUse {
    time: Instant,
    /// How many entries its journal had recorded by then.
    entries: u64,
}

impl Server {
    fn new(endpoint: Endpoint) -> Arc<Self> {
        Arc::new(Self {
            endpoint,
            files: Mutex::default(),
            is_deleted: watch::Sender::new(false),
            last_use: Mutex::new(LastUse {
                time: Instant::now(),
                entries: 0,
            }),
        })
    }

    pub(super) async fn deleted(&self) {
        // This cannot fail, since `self` keeps the channel open.
        _ = self.is_deleted.subscribe().wait_for(|it| *it).await;
    }

    /// For how long neither a test nor a client has been seen to use it.
    fn idle_time(self: &Arc<Self>) -> Duration {
        let entries = self.endpoint.journal().recorded();
        let mut last_use = self.last_use.lock();
        // Only a request that is under way holds a second handle.
        if entries != last_use.entries || Arc::strong_count(self) > 1 {
            *last_use = LastUse {
                time: Instant::now(),
                entries,
            };
        }
        last_use.time.elapsed()
    }
}

pub(super) struct Servers {
    default: Arc<Server>,
    isolated: Mutex<HashMap<String, Arc<Server>>>,
    template: ListenerBuilder,
    max_count: usize,
    expiry: Duration,
    expiry_task: Once,
}

/// The path under which an isolated server speaks MCP. Its id cannot be guessed.
pub(super) fn prefix_of(id: &str) -> String {
    format!("/mocks/{id}")
}

impl Servers {
    pub(super) fn new(
        default: Endpoint,
        template: ListenerBuilder,
        max_count: usize,
        expiry: Duration,
    ) -> Arc<Self> {
        Arc::new(Self {
            default: Server::new(default),
            isolated: Mutex::default(),
            template,
            max_count,
            expiry,
            expiry_task: Once::new(),
        })
    }

    /// Starts a server with the options and mocks of a file of this size, and gives its id.
    pub(super) fn create(
        self: &Arc<Self>,
        file: Option<(MocksFile, usize)>,
    ) -> Result<String, Refused> {
        let mut builder = self.template.clone();
        if let Some((file, _)) = &file {
            builder = file.configure_server(builder);
        }
        let server = Server::new(builder.endpoint());
        if let Some((file, bytes)) = file {
            server.files.lock().add(&server.endpoint, file, bytes)?;
        }
        let mut isolated = self.isolated.lock();
        if isolated.len() >= self.max_count {
            let message = format!(
                "there may be at most {} servers; delete those that are done",
                self.max_count
            );
            return Err(Refused::new(StatusCode::TOO_MANY_REQUESTS, message));
        }
        let id = random_hex::<16>();
        self.default
            .endpoint
            .nest(&prefix_of(&id), &server.endpoint);
        isolated.insert(id.clone(), server);
        self.expiry_task.call_once(|| {
            tokio::spawn(expire_forgotten(Arc::downgrade(self), self.expiry));
        });
        Ok(id)
    }

    pub(super) fn get(&self, id: &str) -> Result<Arc<Server>, Refused> {
        if id == DEFAULT_ID {
            return Ok(self.default.clone());
        }
        let server = self
            .isolated
            .lock()
            .get(id)
            .cloned()
            .ok_or_else(|| self.unknown())?;
        server.last_use.lock().time = Instant::now();
        Ok(server)
    }

    pub(super) fn delete(&self, id: &str) -> Result<(), Refused> {
        if id == DEFAULT_ID {
            return Err(Refused::bad_request(
                "the default server cannot be deleted; reset it",
            ));
        }
        let server = self
            .isolated
            .lock()
            .remove(id)
            .ok_or_else(|| self.unknown())?;
        self.default.endpoint.unnest(&prefix_of(id));
        // A request that waits for calls may keep the endpoint alive, but its clients must not wait.
        server.endpoint.shut_down();
        server.is_deleted.send_replace(true);
        Ok(())
    }

    fn unknown(&self) -> Refused {
        Refused::not_found(format_args!(
            "no server has this id; one that is not used for {} expires",
            humantime::format_duration(self.expiry)
        ))
    }

    fn forgotten(&self) -> Vec<String> {
        let isolated = self.isolated.lock();
        let forgotten = isolated
            .iter()
            .filter(|(_, server)| server.idle_time() >= self.expiry);
        forgotten.map(|(id, _)| id.clone()).collect()
    }
}

async fn expire_forgotten(servers: Weak<Servers>, expiry: Duration) {
    loop {
        sleep((expiry / 4).max(Duration::from_millis(1))).await;
        let Some(servers) = servers.upgrade() else {
            return;
        };
        for id in servers.forgotten() {
            // This fails only if its test has just deleted it.
            _ = servers.delete(&id);
        }
    }
}
