//! Getting a reply to the client: rendering it for the revision, acting out its faults, framing it.

mod act;
mod body;
mod outbox;
mod outlet;
mod render;
mod socket;
mod style;
mod tamper;

pub(crate) use act::{deliver, play_steps};
pub use body::ResponseBody;
pub(crate) use body::{event_stream_headers, response};
pub(crate) use outbox::{Chunk, Outbox, Piece, Playback};
pub(crate) use outlet::{Batch, Outlet, Route};
pub(crate) use socket::{Socket, SocketControl};
pub(crate) use style::Style;
