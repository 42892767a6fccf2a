//! The storage, time, members and audit log that sandboxes, the gateway and the inspector share.

mod audit;
mod clock;
mod directory;
mod memory;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
mod systems;

use std::{
    cmp::Reverse,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{SystemTime, UNIX_EPOCH},
};

use mcp_testkit_core::Masker;
use serde::{Serialize, de::DeserializeOwned};

pub use audit::{AuditEntry, AuditOutcome};
pub use clock::{Clock, ManualClock};
pub use directory::{Actor, Directory, Role};
pub use memory::MemoryStore;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
pub use store::{Record, Store};
pub use systems::{Capture, Email, FailureMode, System};

use crate::{error::Error, token::random_hex};

/// Pruning searches the audit log, so it follows only about one entry in this many.
const PRUNE_EVERY: u64 = 64;

/// A store and a clock: by default, memory and the system's time. Clones share them.
#[derive(Clone)]
pub struct Platform {
    pub(crate) store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    max_audit_entries: usize,
    next_audit_sequence: Arc<AtomicU64>,
}

impl Platform {
    /// Keeps everything in memory.
    pub fn new() -> Self {
        Self {
            store: Arc::new(MemoryStore::new()),
            clock: Arc::new(SystemTime::now),
            max_audit_entries: 100_000,
            next_audit_sequence: Arc::default(),
        }
    }

    /// Keeps everything in `store`.
    #[must_use]
    pub fn with_store(self, store: impl Store) -> Self {
        Self {
            store: Arc::new(store),
            ..self
        }
    }

    /// Takes the time from `clock`.
    #[must_use]
    pub fn with_clock(self, clock: impl Clock) -> Self {
        Self {
            clock: Arc::new(clock),
            ..self
        }
    }

    /// Sets about how many audit entries each team keeps, 100,000 by default. It keeps as many
    /// refusals besides.
    #[must_use]
    pub fn with_audit_entries(self, audit_entries: usize) -> Self {
        Self {
            max_audit_entries: audit_entries,
            ..self
        }
    }

    /// A team's latest audit entries, newest first. The host decides who may see them.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn audit_log(&self, team: &str, most: usize) -> Result<Vec<AuditEntry>, Error> {
        let mut entries: Vec<AuditEntry> =
            self.latest(&audit::actions_collection(team), most).await?;
        entries.extend(self.latest(&audit::refusals_collection(team), most).await?);
        entries.sort_by_key(|entry| Reverse((entry.time, entry.sequence)));
        entries.truncate(most);
        Ok(entries)
    }

    /// Adds an entry to the audit log of the actor's team, with its texts masked and cut short.
    pub(crate) async fn audit(
        &self,
        actor: &Actor,
        action: &str,
        detail: &str,
        outcome: AuditOutcome,
    ) -> Result<(), Error> {
        let collection = match outcome {
            AuditOutcome::Refused => audit::refusals_collection(actor.team()),
            _ => audit::actions_collection(actor.team()),
        };
        let excerpt = |text: &str| Masker::new().excerpt(text.as_bytes(), 200);
        let entry = AuditEntry {
            sequence: self.next_audit_sequence.fetch_add(1, Ordering::Relaxed),
            time: self.now(),
            actor: excerpt(actor.member()),
            action: excerpt(action),
            detail: excerpt(detail),
            outcome,
        };
        let key = random_hex::<8>();
        self.save(&collection, &key, &entry).await?;
        // The random key decides. All collections share the sequence, so by that one of them could
        // always be missed.
        if u64::from_str_radix(&key, 16).is_ok_and(|number| number.is_multiple_of(PRUNE_EVERY)) {
            self.store
                .prune(&collection, self.max_audit_entries, UNIX_EPOCH)
                .await?;
        }
        Ok(())
    }

    pub(crate) fn now(&self) -> SystemTime {
        self.clock.now()
    }

    /// Stores `value` as JSON.
    pub(crate) async fn save(
        &self,
        collection: &str,
        key: &str,
        value: &impl Serialize,
    ) -> Result<(), Error> {
        let json = serde_json::to_string(value).map_err(Error::backend)?;
        self.store
            .put(collection, Record::new(key, self.now(), json))
            .await
    }

    pub(crate) async fn load<T: DeserializeOwned>(
        &self,
        collection: &str,
        key: &str,
    ) -> Result<Option<T>, Error> {
        let record = self.store.get(collection, key).await?;
        record.as_ref().map(decode).transpose()
    }

    /// Changes a stored value and gives it, or `None` if there is none. If another host writes it
    /// meanwhile, `change` runs again on that host's value.
    pub(crate) async fn update<T: Serialize + DeserializeOwned>(
        &self,
        collection: &str,
        key: &str,
        change: impl Fn(&mut T),
    ) -> Result<Option<T>, Error> {
        while let Some(record) = self.store.get(collection, key).await? {
            let mut value = decode(&record)?;
            change(&mut value);
            let json = serde_json::to_string(&value).map_err(Error::backend)?;
            let changed = Record::new(key, self.now(), json);
            if self
                .store
                .replace(collection, record.json(), changed)
                .await?
            {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    /// Loads up to `limit` values, newest first. A damaged one is logged and left out.
    pub(crate) async fn latest<T: DeserializeOwned>(
        &self,
        collection: &str,
        limit: usize,
    ) -> Result<Vec<T>, Error> {
        let mut values = Vec::new();
        for record in self.store.latest(collection, limit).await? {
            match decode(&record) {
                Ok(value) => values.push(value),
                Err(error) => tracing::warn!(target: "mcp_testkit", "in {collection:?}, {error}"),
            }
        }
        Ok(values)
    }
}

/// The error does not quote the record, which may hold captured content.
fn decode<T: DeserializeOwned>(record: &Record) -> Result<T, Error> {
    serde_json::from_str(record.json()).map_err(|error| {
        Error::backend(format!(
            "the stored record {:?} is damaged at column {}",
            record.key(),
            error.column()
        ))
    })
}

impl Default for Platform {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Platform").finish_non_exhaustive()
    }
}
