//! Getting bytes back to the client: the reply channel, and the queues, bodies and sockets below.

mod batch;
mod body;
mod channel;
mod outbox;
mod reader;
mod socket;
mod style;

pub use body::ResponseBody;
pub(crate) use body::{event_stream_headers, http_response};
pub use channel::BRIDGED_STDERR_BYTE;
pub(crate) use channel::{Accepts, PendingResponse, ReplyChannel, Stderr};
pub(crate) use outbox::{Outbox, Piece};
pub(crate) use reader::{Chunk, OutboxReader};
pub(crate) use socket::{Socket, SocketControl};
pub(crate) use style::Style;
