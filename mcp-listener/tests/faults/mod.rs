//! Faults, quirks and odd clients, checked on the bytes that a raw connection sees.

mod answers;
mod cancelling;
mod clients;
mod framing;
mod guards;
mod outages;
mod quirks;
mod selection;
pub(crate) mod wire;
