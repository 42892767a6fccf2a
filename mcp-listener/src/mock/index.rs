//! The mocks of one name, kept so that a call is compared only with those that may take it.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hasher},
    sync::Arc,
};

use super::active::{ActiveMock, Rank};
use crate::{
    call::Call,
    matchers::{Probe, add_leading_keys},
};

/// Mocks that are sorted by rank.
type Ranked = Vec<Arc<ActiveMock>>;

#[derive(Default)]
pub(super) struct MockIndex {
    /// The mocks whose matchers give keys: by how those are made, and then by their digests. A
    /// recording of any size has few kinds of key, as the `replay` benchmark shows.
    keyed: HashMap<Vec<Probe>, HashMap<u64, Ranked>>,
    /// The others, which are tried in turn.
    unkeyed: Ranked,
}

impl MockIndex {
    pub(super) fn add(&mut self, active: Arc<ActiveMock>) {
        let mut keys = Vec::new();
        add_leading_keys(&active.mock.matchers, &mut keys);
        let list = match combine(keys.iter().map(|key| Some(key.digest))) {
            Some(digest) if !keys.is_empty() => {
                let probes = keys.into_iter().map(|key| key.probe).collect();
                self.keyed
                    .entry(probes)
                    .or_default()
                    .entry(digest)
                    .or_default()
            }
            _ => &mut self.unkeyed,
        };
        let index = list.partition_point(|other| other.rank < active.rank);
        list.insert(index, active);
    }

    pub(super) fn retain(&mut self, stays: impl Fn(&Arc<ActiveMock>) -> bool) {
        self.unkeyed.retain(&stays);
        self.keyed.retain(|_, by_digest| {
            by_digest.retain(|_, mocks| {
                mocks.retain(&stays);
                !mocks.is_empty()
            });
            !by_digest.is_empty()
        });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.unkeyed.is_empty() && self.keyed.is_empty()
    }

    pub(super) fn unkeyed(&self) -> &[Arc<ActiveMock>] {
        &self.unkeyed
    }

    /// Adds to `found` the mocks whose keys `call` has, in no order.
    pub(super) fn find_keyed(&self, call: &Call, found: &mut Vec<Arc<ActiveMock>>) {
        for (probes, by_digest) in &self.keyed {
            match combine(probes.iter().map(|probe| probe.digest(call))) {
                Some(digest) => found.extend(by_digest.get(&digest).into_iter().flatten().cloned()),
                None => found.extend(by_digest.values().flatten().cloned()),
            }
        }
    }

    /// The first mock with no keys that ranks after `last_tried` and is for the call's method.
    pub(super) fn next_unkeyed(
        &self,
        call: &Call,
        last_tried: Option<Rank>,
    ) -> Option<&Arc<ActiveMock>> {
        let start = self
            .unkeyed
            .partition_point(|active| Some(active.rank) <= last_tried);
        let mut untried = self.unkeyed[start..].iter();
        untried.find(|active| active.mock.subject.allows_method(call.method()))
    }
}

/// One digest for several, unless one of them is missing.
fn combine(digests: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    for digest in digests {
        hasher.write_u64(digest?);
    }
    Some(hasher.finish())
}
