//! Hands the server's notifications to those who asked for them.

use std::sync::Arc;

use mcp_testkit_core::Message;
use parking_lot::Mutex;

use super::sink::Sink;

/// The streams of events that are fed from notifications. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Subscribers {
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    subscribers: Vec<Subscriber>,
    next_key: SubscriberKey,
    is_closed: bool,
}

type SubscriberKey = u64;
/// Takes a notification and its owner, and gives `false` once the user has dropped the stream.
type Deliver = dyn Fn(&Message, Option<u64>) -> bool + Send;

struct Subscriber {
    key: SubscriberKey,
    deliver: Box<Deliver>,
}

/// Ends one stream of events when it is dropped.
pub(super) struct SubscriberGuard {
    subscribers: Subscribers,
    key: SubscriberKey,
}

impl Subscribers {
    /// Sends to `sink` what `pick` finds in each notification, until the connection ends. `pick`
    /// also gets the notification's owner.
    pub(super) fn add<T: Send + 'static>(
        &self,
        sink: Sink<T>,
        pick: impl Fn(&Message, Option<u64>) -> Option<T> + Send + 'static,
    ) -> SubscriberKey {
        let deliver = Box::new(move |message: &Message, owner| {
            if let Some(event) = pick(message, owner) {
                sink.send(event, message.json());
            }
            sink.is_wanted()
        });
        let mut state = self.state.lock();
        let key = state.next_key;
        state.next_key += 1;
        if !state.is_closed {
            state.subscribers.push(Subscriber { key, deliver });
        }
        key
    }

    /// Like [`add`](Self::add), but the stream also ends when the guard is dropped.
    pub(super) fn add_guarded<T: Send + 'static>(
        &self,
        sink: Sink<T>,
        pick: impl Fn(&Message, Option<u64>) -> Option<T> + Send + 'static,
    ) -> SubscriberGuard {
        SubscriberGuard {
            subscribers: self.clone(),
            key: self.add(sink, pick),
        }
    }

    pub(super) fn deliver(&self, notification: &Message, owner: Option<u64>) {
        let subscribers = &mut self.state.lock().subscribers;
        subscribers.retain(|subscriber| (subscriber.deliver)(notification, owner));
    }

    /// Ends all streams, now and later.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        state.subscribers.clear();
    }
}

impl Drop for SubscriberGuard {
    fn drop(&mut self) {
        let subscribers = &mut self.subscribers.state.lock().subscribers;
        subscribers.retain(|subscriber| subscriber.key != self.key);
    }
}
