//! The handle on a single mounted mock.

use std::{
    fmt,
    sync::{Arc, Weak},
};

use super::{active::ActiveMock, registry::Registry};
use crate::shared::VerifyError;

/// One mock of an endpoint, for a host that lists them. `Display` describes it, with secrets masked.
///
/// ```
/// use mcp_testkit_listener::{Listener, Mock};
///
/// let server = Listener::start().unwrap();
/// server.mount(Mock::tool("book").named("booking"));
/// let mock = server.mocks().remove(0);
/// assert_eq!((mock.name(), mock.call_count()), (Some("booking"), 0));
/// mock.unmount().unwrap();
/// ```
#[derive(Clone)]
pub struct MountedMock {
    registry: Weak<Registry>,
    active: Arc<ActiveMock>,
}

impl MountedMock {
    pub(crate) fn all_of(registry: &Arc<Registry>) -> Vec<Self> {
        Self::wrap(registry, registry.mocks())
    }

    pub(super) fn wrap(registry: &Arc<Registry>, mocks: Vec<Arc<ActiveMock>>) -> Vec<Self> {
        let wrap = |active| Self {
            registry: Arc::downgrade(registry),
            active,
        };
        mocks.into_iter().map(wrap).collect()
    }

    /// A text that its endpoint never uses for another mock. It is safe in a URL.
    pub fn id(&self) -> String {
        self.active.id()
    }

    /// The name that [`Mock::named`](crate::Mock::named) gave it.
    pub fn name(&self) -> Option<&str> {
        self.active.mock.label.as_deref()
    }

    /// How many calls it has taken.
    pub fn call_count(&self) -> u64 {
        self.active.taken()
    }

    /// Takes the mock away, also from the `order` of its file, and checks its expected count.
    ///
    /// # Errors
    ///
    /// If that is not met. The mock is gone all the same.
    pub fn unmount(&self) -> Result<(), VerifyError> {
        match self.registry.upgrade() {
            Some(registry) => registry.unmount_one(&self.active),
            None => Ok(()),
        }
    }
}

impl fmt::Display for MountedMock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.active.describe())
    }
}

impl fmt::Debug for MountedMock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MountedMock({self})")
    }
}
