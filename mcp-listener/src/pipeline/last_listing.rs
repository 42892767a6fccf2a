//! What was mounted when a session last listed the tools. Mocks change without notice, and a client
//! is not to blame for going by its list.

use std::sync::Arc;

use crate::{call::Call, mock::Definitions};

#[derive(Default)]
struct Listed(Option<Arc<Definitions>>);

/// Notes that the client of `call` is told of the `mounted` tools.
pub(super) fn note(call: &Call, mounted: &Arc<Definitions>) {
    call.session_state(|Listed(listed)| *listed = Some(mounted.clone()));
}

/// What the client of `call` was last told, if it has asked.
pub(super) fn of(call: &Call) -> Option<Arc<Definitions>> {
    call.session_state(|Listed(listed)| listed.clone())
}
