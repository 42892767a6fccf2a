//! Watching messages and events as they happen.

use super::entry::Entry;
use crate::rules::Deviation;

/// Sees every message and event as it happens.
///
/// It runs in the path of the message, so it should return quickly. A closure is an observer if it
/// names its parameter's type, as in `|event: &Event<'_>| ..`. One that panics fails its listener's
/// verification, or the test when its client is dropped.
///
/// ```
/// use mcp_testkit_core::journal::{Event, Observer};
///
/// struct Monitor;
///
/// impl Observer for Monitor {
///     fn observe(&self, event: &Event<'_>) {
///         if let Event::Message(entry) = event {
///             println!("{entry}");
///         }
///     }
/// }
/// ```
pub trait Observer: Send + Sync + 'static {
    /// Takes one event.
    fn observe(&self, event: &Event<'_>);
}

crate::forward_through_pointers! {
    impl Observer beside closures {
        fn observe(&self, event: &Event<'_>);
    }
}

impl<F: Fn(&Event<'_>) + Send + Sync + 'static> Observer for F {
    fn observe(&self, event: &Event<'_>) {
        self(event);
    }
}

/// What an [`Observer`] sees.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Something went over the wire.
    Message(&'a Entry),
    /// The peer broke a rule.
    Deviation(&'a Deviation),
    /// We logged a line of our own.
    Log(Verbosity, &'a str),
}

/// How much we log of our own work, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
#[non_exhaustive]
pub enum Verbosity {
    /// Our own failures, and those of code that we call.
    Error = 1,
    /// Also deviations and refusals.
    #[default]
    Warn = 2,
    /// Also sessions as they begin and end.
    Info = 3,
    /// Also every message.
    Debug = 4,
}
