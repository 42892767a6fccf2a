//! Facts about a message that are not in its bytes.

use std::{any::Any, panic::RefUnwindSafe};

/// What the recording side knows of a message besides its bytes, such as the session that it came
/// in. It lives as long as its journal entry, and is never shown or exported.
#[doc(hidden)]
pub trait Attachment: Any + Send + Sync + RefUnwindSafe {
    /// How many bytes it keeps alive, which count towards the journal's limit. The answer must not
    /// change.
    fn size(&self) -> usize;
}
