//! The mark by which a message of 2025-11-25 names the task that it belongs to.

use super::meta::RELATED_TASK;
use crate::json::{ObjectWriter, RawJson};

/// The id of the task that these parameters, or this result, belong to.
pub fn read(payload: &RawJson) -> Option<String> {
    let id = payload.get("_meta")?.get(RELATED_TASK)?.get("taskId")?;
    Some(id.string()?.into_owned())
}

/// `payload` with the mark of the task `id`. What is no object stays as it is.
pub fn add(payload: &RawJson, id: &str) -> RawJson {
    if !payload.is_object() {
        return payload.clone();
    }
    let meta = payload.get("_meta").unwrap_or(RawJson::EMPTY_OBJECT);
    let meta = ObjectWriter::new()
        .extend_without(&meta, &[RELATED_TASK])
        .object(RELATED_TASK, |mark| mark.string("taskId", id));
    ObjectWriter::new()
        .extend_without(payload, &["_meta"])
        .raw("_meta", &meta.finish())
        .finish()
}
