use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Notify;

/// Something that happens once and can be waited for. Unlike a token, it allocates nothing.
#[derive(Debug, Default)]
pub(crate) struct Flag {
    raised: AtomicBool,
    waiters: Notify,
}

impl Flag {
    pub(crate) fn raise(&self) {
        self.raised.store(true, Ordering::SeqCst);
        self.waiters.notify_waiters();
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.raised.load(Ordering::SeqCst)
    }

    pub(crate) async fn raised(&self) {
        let raised = self.waiters.notified();
        if !self.is_raised() {
            raised.await;
        }
    }
}
