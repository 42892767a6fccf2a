//! What the listener keeps of a client between its messages: sessions, subscriptions and tasks.

mod control;
mod declared;
mod elicitations;
mod in_flight;
mod not_found;
mod seen;
mod sessions;
mod state;
mod subscriptions;
mod tasks;
mod values;

pub(crate) use control::{CallControl, Sender, SessionIdentity, Stage};
pub(crate) use declared::Declared;
pub(crate) use seen::{Fingerprint, Seen};
pub(crate) use sessions::{EndOnDrop, Sessions};
pub(crate) use state::{Awaited, Handshake, InFlight, ProgressFault, SentQuestion, Session};
pub(crate) use tasks::{HeldTask, Next, Outcome, TaskQuestion, TaskTimes};
