//! What a built-in matcher tells the registry, so that its mock is found among very many.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use mcp_testkit_core::{RawJson, json::Selection};

use crate::call::Call;

/// The part of a request that a matcher looks at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Arguments,
    Params,
}

impl Part {
    /// The value at `pointer` in this part of `call`.
    pub(super) fn value_at(self, pointer: &str, call: &Call) -> Option<RawJson> {
        match self {
            Self::Arguments => call.request().arguments.pointer(pointer),
            Self::Params => call.request().params.pointer(pointer),
        }
    }
}

/// A digest that every call has which a matcher wants. Other calls may have it too.
#[derive(Debug)]
pub struct IndexKey {
    pub(crate) probe: Probe,
    pub(crate) digest: u64,
}

/// How the digest of a call is made.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum Probe {
    Name,
    Json {
        part: Part,
        pointer: String,
        selection: Selection,
    },
}

impl IndexKey {
    pub(super) fn of_name(name: &str) -> Self {
        Self {
            probe: Probe::Name,
            digest: digest_of_name(name),
        }
    }
}

impl Probe {
    /// The digest of `call`. If there is none, any mock may want the call.
    pub(crate) fn digest(&self, call: &Call) -> Option<u64> {
        match self {
            Self::Name => Some(digest_of_name(call.name().unwrap_or_default())),
            Self::Json {
                part,
                pointer,
                selection,
            } => selection.digest(&part.value_at(pointer, call).unwrap_or(RawJson::NULL)),
        }
    }
}

fn digest_of_name(name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
}
