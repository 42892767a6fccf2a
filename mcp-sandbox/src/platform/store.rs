//! The trait for storage, and the record that it stores.

use std::{fmt, time::SystemTime};

use async_trait::async_trait;

use crate::error::Error;

/// Keeps sandboxes, captures, grants, connections and the audit log: named collections of records,
/// each in the order in which its keys were first put.
///
/// A write must be durable when it returns, as far as the store is durable at all. Records hold no
/// token in the clear.
///
/// ```
/// use std::time::SystemTime;
/// use mcp_testkit_sandbox::{Error, async_trait, platform::{MemoryStore, Record, Store}};
///
/// /// Gives each customer their own part of one store.
/// struct Tenant {
///     name: String,
///     store: MemoryStore,
/// }
///
/// impl Tenant {
///     fn own(&self, collection: &str) -> String {
///         format!("{}:{collection}", self.name)
///     }
/// }
///
/// #[async_trait]
/// impl Store for Tenant {
///     async fn put(&self, collection: &str, record: Record) -> Result<(), Error> {
///         self.store.put(&self.own(collection), record).await
///     }
///     async fn get(&self, collection: &str, key: &str) -> Result<Option<Record>, Error> {
///         self.store.get(&self.own(collection), key).await
///     }
///     async fn latest(&self, collection: &str, most: usize) -> Result<Vec<Record>, Error> {
///         self.store.latest(&self.own(collection), most).await
///     }
///     async fn remove(&self, collection: &str, key: &str) -> Result<bool, Error> {
///         self.store.remove(&self.own(collection), key).await
///     }
///     async fn prune(&self, name: &str, keep: usize, before: SystemTime) -> Result<(), Error> {
///         self.store.prune(&self.own(name), keep, before).await
///     }
/// }
/// ```
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Adds a record, or replaces the one with the same key and keeps its position.
    async fn put(&self, collection: &str, record: Record) -> Result<(), Error>;

    /// The record with this key.
    async fn get(&self, collection: &str, key: &str) -> Result<Option<Record>, Error>;

    /// Puts `record` only if its key now holds exactly the JSON `expected`, and says whether it did.
    ///
    /// This keeps one host from writing back what another has changed or removed. The default
    /// reads and then writes, so a store that several hosts share must do both in one step.
    async fn replace(
        &self,
        collection: &str,
        expected: &str,
        record: Record,
    ) -> Result<bool, Error> {
        let current = self.get(collection, record.key()).await?;
        if current.is_none_or(|current| current.json() != expected) {
            return Ok(false);
        }
        self.put(collection, record).await?;
        Ok(true)
    }

    /// Up to `most` records, newest first.
    async fn latest(&self, collection: &str, most: usize) -> Result<Vec<Record>, Error>;

    /// Removes a record. Gives false if there was none.
    async fn remove(&self, collection: &str, key: &str) -> Result<bool, Error>;

    /// Removes the records whose time is earlier than `before`, and then all but the newest `keep`.
    async fn prune(&self, collection: &str, keep: usize, before: SystemTime) -> Result<(), Error>;
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl Store {
        async fn put(&self, collection: &str, record: Record) -> Result<(), Error>;
        async fn get(&self, collection: &str, key: &str) -> Result<Option<Record>, Error>;
        async fn replace(
            &self,
            collection: &str,
            expected: &str,
            record: Record,
        ) -> Result<bool, Error>;
        async fn latest(&self, collection: &str, most: usize) -> Result<Vec<Record>, Error>;
        async fn remove(&self, collection: &str, key: &str) -> Result<bool, Error>;
        async fn prune(
            &self,
            collection: &str,
            keep: usize,
            before: SystemTime,
        ) -> Result<(), Error>;
    }
}

/// One entry in a [`Store`].
#[derive(Clone, PartialEq, Eq)]
pub struct Record {
    key: String,
    time: SystemTime,
    json: String,
}

impl Record {
    /// Makes a record.
    pub fn new(key: impl Into<String>, time: SystemTime, json: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            time,
            json: json.into(),
        }
    }

    /// Its key, which is unique in its collection.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// When it was written.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// Its content, which a store need not understand.
    pub fn json(&self) -> &str {
        &self.json
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("key", &self.key)
            .field("time", &self.time)
            .finish_non_exhaustive()
    }
}
