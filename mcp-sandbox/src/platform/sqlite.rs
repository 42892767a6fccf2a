//! A store in a SQLite file.

use std::{
    fmt,
    path::Path,
    sync::Arc,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use async_trait::async_trait;
use mcp_testkit_core::BoxError;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, TransactionBehavior, params};

use super::store::{Record, Store};
use crate::error::Error;

/// Marks a database as ours. It spells "MCPT".
const APPLICATION_ID: i64 = 0x4d43_5054;
/// How long we wait for another process that is using the file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// Each step takes the schema one version on. Steps are only ever added.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE records (
        place INTEGER PRIMARY KEY,
        collection TEXT NOT NULL,
        key TEXT NOT NULL,
        nanoseconds INTEGER NOT NULL,
        json TEXT NOT NULL,
        UNIQUE (collection, key)
    ) STRICT;
    CREATE INDEX records_by_place ON records (collection, place);
    CREATE INDEX records_by_time ON records (collection, nanoseconds);
"];

/// A [`Store`] in a SQLite file, for hosts that restart. A write is on disk when it returns.
///
/// Needs the feature `sqlite`.
#[derive(Clone)]
pub struct SqliteStore(Arc<Mutex<Connection>>);

impl SqliteStore {
    /// Opens or creates a store, and brings an older schema up to date. A newer schema, or a
    /// database of another program, is refused and left as it is.
    ///
    /// # Errors
    ///
    /// If the file is refused, or cannot be opened.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let connection = open_and_migrate(path).map_err(|error| {
            Error::backend(format!("cannot open the store {}: {error}", path.display()))
        })?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    /// Runs `work` on a blocking thread, and passes it the name of the collection.
    async fn run_blocking<T: Send + 'static>(
        &self,
        collection: &str,
        work: impl FnOnce(&mut Connection, &str) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let connection = self.0.clone();
        let collection = collection.to_owned();
        tokio::task::spawn_blocking(move || work(&mut connection.lock(), &collection))
            .await
            .map_err(Error::backend)?
            .map_err(Error::backend)
    }
}

fn open_and_migrate(path: &Path) -> Result<Connection, BoxError> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    migrate(&mut connection)?;
    // These come last, because setting the journal mode would change a file that we refuse.
    use_write_ahead_log(&connection)?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;")?;
    Ok(connection)
}

/// SQLite does not wait for other connections when it changes this mode, so we do.
fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let deadline = Instant::now() + BUSY_TIMEOUT;
    loop {
        match connection.execute_batch("PRAGMA journal_mode = WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && Instant::now() < deadline =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}

/// Brings the schema up to date, in one transaction.
fn migrate(connection: &mut Connection) -> Result<(), BoxError> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let query_number = |sql| transaction.query_row(sql, [], |row| row.get::<_, i64>(0));
    let version = query_number("PRAGMA user_version")?;
    let is_empty = query_number("SELECT count(*) FROM sqlite_schema")? == 0;
    if !is_empty && query_number("PRAGMA application_id")? != APPLICATION_ID {
        return Err("it is a database of another program".into());
    }
    let latest = MIGRATIONS.len();
    let applied = usize::try_from(version).unwrap_or(usize::MAX);
    let Some(pending) = MIGRATIONS.get(applied..) else {
        let problem = format!(
            "it has schema version {version}, and this release reads up to {latest}; \
             use a newer mcp-testkit"
        );
        return Err(problem.into());
    };
    for step in pending {
        transaction.execute_batch(step)?;
        transaction.execute_batch(&format!(
            "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {latest};"
        ))?;
    }
    Ok(transaction.commit()?)
}

/// The time since 1970, clamped to what a SQLite integer holds.
fn nanoseconds(time: SystemTime) -> i64 {
    let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since_epoch.as_nanos().try_into().unwrap_or(i64::MAX)
}

fn to_sql_count(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn read_record(row: &Row<'_>) -> rusqlite::Result<Record> {
    // Text that is not UTF-8 is passed on, to be found damaged without failing the other rows.
    let text = |column| -> rusqlite::Result<String> {
        Ok(String::from_utf8_lossy(row.get_ref(column)?.as_bytes()?).into_owned())
    };
    let (key, json) = (text("key")?, text("json")?);
    let nanoseconds: i64 = row.get("nanoseconds")?;
    let time = UNIX_EPOCH + Duration::from_nanos(nanoseconds.unsigned_abs());
    Ok(Record::new(key, time, json))
}

#[async_trait]
impl Store for SqliteStore {
    async fn put(&self, collection: &str, record: Record) -> Result<(), Error> {
        const PUT: &str =
            "INSERT INTO records (collection, key, nanoseconds, json) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT (collection, key) DO UPDATE SET nanoseconds = ?3, json = ?4";
        self.run_blocking(collection, move |db, collection| {
            let time = nanoseconds(record.time());
            db.execute(PUT, params![collection, record.key(), time, record.json()])?;
            Ok(())
        })
        .await
    }

    async fn get(&self, collection: &str, key: &str) -> Result<Option<Record>, Error> {
        const GET: &str =
            "SELECT key, nanoseconds, json FROM records WHERE collection = ?1 AND key = ?2";
        let key = key.to_owned();
        self.run_blocking(collection, move |db, collection| {
            db.query_row(GET, params![collection, key], read_record)
                .optional()
        })
        .await
    }

    async fn replace(
        &self,
        collection: &str,
        expected: &str,
        record: Record,
    ) -> Result<bool, Error> {
        const REPLACE: &str = "UPDATE records SET nanoseconds = ?3, json = ?4
            WHERE collection = ?1 AND key = ?2 AND json = ?5";
        let expected = expected.to_owned();
        self.run_blocking(collection, move |db, collection| {
            let time = nanoseconds(record.time());
            let values = params![collection, record.key(), time, record.json(), expected];
            Ok(db.execute(REPLACE, values)? > 0)
        })
        .await
    }

    async fn latest(&self, collection: &str, most: usize) -> Result<Vec<Record>, Error> {
        const LATEST: &str = "SELECT key, nanoseconds, json FROM records WHERE collection = ?1
            ORDER BY place DESC LIMIT ?2";
        self.run_blocking(collection, move |db, collection| {
            db.prepare(LATEST)?
                .query_map(params![collection, to_sql_count(most)], read_record)?
                .collect()
        })
        .await
    }

    async fn remove(&self, collection: &str, key: &str) -> Result<bool, Error> {
        const REMOVE: &str = "DELETE FROM records WHERE collection = ?1 AND key = ?2";
        let key = key.to_owned();
        self.run_blocking(collection, move |db, collection| {
            Ok(db.execute(REMOVE, params![collection, key])? > 0)
        })
        .await
    }

    async fn prune(&self, collection: &str, keep: usize, before: SystemTime) -> Result<(), Error> {
        const BY_AGE: &str = "DELETE FROM records WHERE collection = ?1 AND nanoseconds < ?2";
        const BY_COUNT: &str = "DELETE FROM records WHERE collection = ?1
            AND place <= (SELECT place FROM records WHERE collection = ?1
                ORDER BY place DESC LIMIT 1 OFFSET ?2)";
        self.run_blocking(collection, move |db, collection| {
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.execute(BY_AGE, params![collection, nanoseconds(before)])?;
            transaction.execute(BY_COUNT, params![collection, to_sql_count(keep)])?;
            transaction.commit()
        })
        .await
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore").finish_non_exhaustive()
    }
}
