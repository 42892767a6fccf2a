//! Reading a call back from the journal.

use std::sync::Arc;

use mcp_testkit_core::journal::Entry;

use super::{Call, CallParts, Request};
use crate::{
    output::ReplyChannel,
    session::{CallControl, Sessions},
    shared::Shared,
};

impl Call {
    /// The call that `entry` records, as matchers saw it when it came. Nothing can be sent through
    /// it. Only the entry of an admitted request or notification has one.
    pub(crate) fn from_entry(
        entry: &Entry,
        shared: &Arc<Shared>,
        sessions: &Arc<Sessions>,
    ) -> Option<Self> {
        let control: Arc<CallControl> = entry.attachment()?;
        let identity = control.sender().session.as_ref();
        let session = identity.and_then(|identity| sessions.get(identity.id.as_bytes()));
        Some(Self::new(CallParts {
            request: Request::read(entry.message()?),
            revision: entry.revision()?,
            headers: entry.header_map(),
            session,
            sessions: sessions.clone(),
            channel: ReplyChannel::to_nobody(shared, entry.transport(), entry.exchange()),
            control,
        }))
    }
}
