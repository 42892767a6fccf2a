//! The session that a connection uses now.

use std::sync::Arc;

use mcp_testkit_core::{Revision, model::LogLevel};
use parking_lot::{Mutex, RwLock};
use tokio::sync::MutexGuard;

use super::session::Session;

/// Holds the session, which is replaced when the server forgets it, and the log level, which
/// carries over to the next one.
pub(super) struct CurrentSession {
    session: RwLock<Arc<Session>>,
    renewal: tokio::sync::Mutex<()>,
    log_level: Mutex<Option<LogLevel>>,
}

impl CurrentSession {
    pub(super) fn new(session: Session) -> Self {
        Self {
            session: RwLock::new(Arc::new(session)),
            renewal: Default::default(),
            log_level: Default::default(),
        }
    }

    pub(super) fn get(&self) -> Arc<Session> {
        self.session.read().clone()
    }

    pub(super) fn set(&self, session: Arc<Session>) {
        *self.session.write() = session;
    }

    pub(super) fn revision(&self) -> Revision {
        self.session.read().revision()
    }

    pub(super) fn offers_core_tasks(&self) -> bool {
        self.session.read().offers_core_tasks()
    }

    /// The guard is held while a new session is begun, so that concurrent calls begin only one.
    pub(super) async fn lock_for_renewal(&self) -> MutexGuard<'_, ()> {
        self.renewal.lock().await
    }

    pub(super) fn log_level(&self) -> Option<LogLevel> {
        *self.log_level.lock()
    }

    pub(super) fn set_log_level(&self, level: LogLevel) {
        *self.log_level.lock() = Some(level);
    }
}
