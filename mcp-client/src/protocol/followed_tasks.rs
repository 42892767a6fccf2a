//! The tasks that a connection follows, so that a message which names one finds its call.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
};

use mcp_testkit_core::{Message, wire::related_task};
use parking_lot::Mutex;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use super::{call_options::CallOptions, progress::ProgressTracker};

/// For how many of the latest tasks progress is passed on.
const MAX_TASKS_WITH_PROGRESS: usize = 10_000;

/// In 2025-11-25, a task's questions, logs and progress may come on any stream and at any time.
#[derive(Default)]
pub(super) struct FollowedTasks {
    /// The options of each call or handle that follows a task, oldest first.
    followers: Mutex<HashMap<String, Vec<Arc<CallOptions>>>>,
    /// By the id of the request that began the task.
    progress: Mutex<BTreeMap<u64, TaskProgress>>,
    /// Each cancellation holds this for reading until it is sent.
    cancelling: Arc<RwLock<()>>,
}

struct TaskProgress {
    tracker: Arc<ProgressTracker>,
    options: Weak<CallOptions>,
}

impl FollowedTasks {
    pub(super) fn add(&self, id: &str, options: &Arc<CallOptions>) {
        let mut followers = self.followers.lock();
        followers
            .entry(id.to_owned())
            .or_default()
            .push(options.clone());
    }

    pub(super) fn remove(&self, id: &str, options: &Arc<CallOptions>) {
        let mut followers = self.followers.lock();
        if let Some(of_task) = followers.get_mut(id) {
            of_task.retain(|other| !Arc::ptr_eq(other, options));
            if of_task.is_empty() {
                followers.remove(id);
            }
        }
    }

    /// The options of whoever follows the task that `message` names.
    pub(super) fn follower_for(&self, message: &Message) -> Option<Arc<CallOptions>> {
        let id = related_task::read(message.params()?)?;
        self.followers.lock().get(&id)?.first().cloned()
    }

    /// Lets the progress of `request` go on after its response. That is settled before it is sent,
    /// since progress can follow the response faster than its caller can read it.
    pub(super) fn keep_progress(
        &self,
        request: u64,
        tracker: Arc<ProgressTracker>,
        options: &Arc<CallOptions>,
    ) {
        let mut progress = self.progress.lock();
        let options = Arc::downgrade(options);
        progress.insert(request, TaskProgress { tracker, options });
        if progress.len() > MAX_TASKS_WITH_PROGRESS {
            progress.pop_first();
        }
    }

    pub(super) fn progress_of(
        &self,
        request: u64,
    ) -> Option<(Arc<ProgressTracker>, Arc<CallOptions>)> {
        let progress = self.progress.lock();
        let TaskProgress { tracker, options } = progress.get(&request)?;
        Some((tracker.clone(), options.upgrade()?))
    }

    /// Makes [`cancellations_sent`](Self::cancellations_sent) wait until the guard is dropped.
    pub(super) fn begin_cancellation(&self) -> Option<OwnedRwLockReadGuard<()>> {
        self.cancelling.clone().try_read_owned().ok()
    }

    /// A task outlives its connection, so closing must not overtake its cancellation.
    pub(super) async fn cancellations_sent(&self) {
        drop(self.cancelling.write().await);
    }
}
