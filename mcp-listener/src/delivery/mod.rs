//! Getting a reply to the client: rendering it for the revision, acting out its faults, framing it.

mod act;
mod outbox;
mod outlet;
mod render;
mod style;
mod tamper;

pub(crate) use act::{deliver, play_steps};
pub(crate) use outbox::{Chunk, Outbox, Piece, Playback};
pub(crate) use outlet::{Batch, Outlet, Route};
pub(crate) use style::Style;
