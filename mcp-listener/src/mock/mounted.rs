//! The handles that a test holds on mounted mocks.

use std::{
    collections::HashSet,
    fmt,
    ops::Deref,
    sync::{Arc, Weak, atomic::Ordering},
    time::Duration,
};

use mcp_testkit_core::{clock::paused_clock_advice, model::Change};
use tokio::sync::Notify;

use super::{
    active::{ActiveMock, Mounting},
    fixture::Fixture,
    mounted_mock::MountedMock,
    registry::Registry,
    verify::{self, Order},
};
use crate::shared::VerifyError;

/// A handle on the mocks of one [`mount`](crate::Endpoint::mount). Dropping it changes nothing.
///
/// ```
/// # use mcp_testkit_listener::{Listener, Mock};
/// # let server = Listener::start().unwrap();
/// let (log_in, book) = (server.mount(Mock::tool("log_in")), server.mount(Mock::tool("book")));
/// assert_eq!(log_in.call_count(), 0);
/// book.unmount().unwrap();
/// ```
#[derive(Clone)]
pub struct Mounted {
    registry: Weak<Registry>,
    mounting: Arc<Mounting>,
    mocks: Vec<Arc<ActiveMock>>,
    wait_timeout: Duration,
}

impl Mounted {
    /// Mounts `fixture` in `registry`.
    pub(crate) fn new(registry: &Arc<Registry>, fixture: Fixture, overrides: bool) -> Self {
        let mounting = Arc::new(Mounting {
            id: registry.shared().next_serial(),
            endpoint: Arc::downgrade(registry.shared()),
            overrides,
            call_taken: Notify::new(),
        });
        Self::mount(registry, fixture, mounting)
    }

    /// Mounts `fixture` in the place of these mocks, and gives the changes that concern either.
    pub(crate) fn replace(
        &self,
        registry: &Arc<Registry>,
        fixture: Fixture,
    ) -> (Self, Vec<Change>) {
        let mut changes = Vec::new();
        // The number of another endpoint's mounting means nothing here.
        let mounted = if self.registry.ptr_eq(&Arc::downgrade(registry)) {
            changes = registry.changes_of(self.mounting.id);
            Self::mount(registry, fixture, self.mounting.clone())
        } else {
            Self::new(registry, fixture, false)
        };
        changes.extend(registry.changes_of(mounted.mounting.id));
        let mut seen = HashSet::new();
        changes.retain(|change| seen.insert(change.clone()));
        (mounted, changes)
    }

    fn mount(registry: &Arc<Registry>, fixture: Fixture, mounting: Arc<Mounting>) -> Self {
        let shared = registry.shared();
        for mock in &fixture.mocks {
            for gate in &mock.gates {
                gate.follow(shared.options.wait_timeout);
            }
            if let Some(warning) = mock.warning() {
                shared.warn(&format!(
                    "{warning}; use `up_to` to stop answering, or `expect` to check a count: {}",
                    mock.describe(shared.masker())
                ));
            }
        }
        let mocks = registry.mount(fixture, &mounting);
        for active in &mocks {
            if active.mock.expected.is_some_and(|times| times.max == 0)
                && let Some(shadow) = registry.shadow_of(active)
            {
                shared.warn(&format!(
                    "`expect(0)` cannot fail on {}, since {} answers first; give it a higher `priority`",
                    active.describe(),
                    shadow.describe()
                ));
            }
        }
        Self {
            registry: Arc::downgrade(registry),
            mocks,
            mounting,
            wait_timeout: shared.options.wait_timeout,
        }
    }

    /// The expectation that these are first called in this order.
    pub(crate) fn order<'a>(handles: impl Iterator<Item = &'a Self>) -> Order {
        Order::new(handles.map(|mounted| mounted.mocks.clone()))
    }

    /// Each of them that is still mounted.
    pub fn mocks(&self) -> Vec<MountedMock> {
        match self.registry.upgrade() {
            Some(registry) => MountedMock::wrap(&registry, registry.mocks_of(self.mounting.id)),
            None => Vec::new(),
        }
    }

    /// How many calls they have taken.
    pub fn call_count(&self) -> u64 {
        self.mocks.iter().map(|active| active.taken()).sum()
    }

    /// Waits until they have taken `count` calls.
    ///
    /// # Errors
    ///
    /// After the listener's [`wait_timeout`](crate::ListenerBuilder::wait_timeout).
    pub async fn wait_for(&self, count: u64) -> Result<(), VerifyError> {
        if tokio::time::timeout(self.wait_timeout, self.count_reached(count))
            .await
            .is_ok()
        {
            return Ok(());
        }
        let problem = format!(
            "waited {:?} for {count} call(s), got {}: {}{}",
            self.wait_timeout,
            self.call_count(),
            verify::names(&self.mocks),
            paused_clock_advice()
        );
        Err(match self.registry.upgrade() {
            Some(registry) => VerifyError::new(vec![problem], registry.shared()),
            None => VerifyError::without_context(problem),
        })
    }

    async fn count_reached(&self, count: u64) {
        loop {
            let call_taken = self.mounting.call_taken.notified();
            if self.call_count() >= count {
                return;
            }
            call_taken.await;
        }
    }

    /// Takes the mocks away, and checks their expected counts and the `order` of their file.
    ///
    /// # Errors
    ///
    /// If one of those is not met. The mocks are gone all the same.
    pub fn unmount(&self) -> Result<(), VerifyError> {
        match self.registry.upgrade() {
            Some(registry) => registry.unmount(self.mounting.id),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Mounted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mounted({})", verify::names(&self.mocks))
    }
}

/// Mocks that stay mounted as long as this guard lives.
///
/// # Panics
///
/// Dropping it panics if [`unmount`](Mounted::unmount) fails.
#[derive(Debug)]
#[must_use = "the mocks are unmounted when the guard is dropped"]
pub struct Scoped(pub(crate) Mounted);

impl Deref for Scoped {
    type Target = Mounted;

    fn deref(&self) -> &Mounted {
        &self.0
    }
}

impl Drop for Scoped {
    fn drop(&mut self) {
        let (Err(error), Some(registry)) = (self.unmount(), self.registry.upgrade()) else {
            return;
        };
        let shared = registry.shared();
        if !error.is_news_to(shared) {
            // A later guard with the same problem, as in a loop, is another failure.
            let mut reported = shared.reported_problems.lock();
            reported.retain(|problem| !error.problems().contains(problem));
            return;
        }
        if shared.deferred_checks.load(Ordering::Relaxed) == 0 {
            return error.panic_on_drop();
        }
        for problem in error.problems() {
            shared.report_problem(problem);
        }
    }
}
