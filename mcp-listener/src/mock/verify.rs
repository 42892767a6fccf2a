//! Checking the calls that mocks took against what they expected.

use std::sync::Arc;

use super::active::{ActiveMock, FirstCall};

/// How many mocks a message names before it breaks off.
const MAX_NAMED_MOCKS: usize = 3;

/// The mocks of one `mount`, which count as called when any of them is.
type Group = Vec<Arc<ActiveMock>>;

/// Groups of mocks that must all be called, and whose first calls must come in this order.
#[derive(Clone)]
pub(crate) struct Order {
    groups: Vec<Group>,
}

/// A line for each expected count and each order that was not met.
pub(super) fn unmet(mocks: &[Arc<ActiveMock>], orders: &[Order]) -> Vec<String> {
    let counts = mocks
        .iter()
        .filter_map(|active| count_problem(active, mocks));
    counts
        .chain(orders.iter().filter_map(Order::problem))
        .collect()
}

fn count_problem(active: &ActiveMock, all: &[Arc<ActiveMock>]) -> Option<String> {
    let expected = active.mock.expected?;
    let taken = active.taken();
    if (expected.min..=expected.max).contains(&taken) {
        return None;
    }
    let mut problem = format!(
        "expected {expected} call(s), got {taken}: {}",
        active.describe()
    );
    if taken < expected.min
        && let Some(other) = all.iter().find(|other| may_have_shadowed(other, active))
    {
        problem += &format!(
            "\n  tried before it, and took {} call(s): {}",
            other.taken(),
            other.describe()
        );
    }
    Some(problem)
}

/// Whether `earlier` took calls that `later` might have got.
fn may_have_shadowed(earlier: &ActiveMock, later: &ActiveMock) -> bool {
    earlier.rank < later.rank
        && earlier.taken() > 0
        && earlier.mock.subject.method() == later.mock.subject.method()
        && earlier.mock.subject.name() == later.mock.subject.name()
}

impl Order {
    pub(super) fn new(groups: impl Iterator<Item = Group>) -> Self {
        Self {
            groups: groups.collect(),
        }
    }

    /// Leaves out the mocks that do not stay.
    pub(super) fn retain(&mut self, stays: impl Fn(&Arc<ActiveMock>) -> bool) {
        for group in &mut self.groups {
            group.retain(&stays);
        }
        self.groups.retain(|group| !group.is_empty());
    }

    fn problem(&self) -> Option<String> {
        let mut called = Vec::new();
        for mocks in &self.groups {
            let first_calls = mocks.iter().filter_map(|active| active.first_call());
            let Some(first_call) = first_calls.min_by_key(|call| call.exchange) else {
                return Some(format!(
                    "expected in an order, but never called: {}",
                    names(mocks)
                ));
            };
            called.push(CalledGroup { mocks, first_call });
        }
        for (index, first) in called.iter().enumerate() {
            // Every later group is compared, since neighbours may belong to different endpoints.
            if let Some(later) = called[index + 1..]
                .iter()
                .find(|later| later.came_before(first))
            {
                return Some(format!(
                    "called out of order\n  expected first: {}\n  but came first: {}",
                    names(first.mocks),
                    names(later.mocks)
                ));
            }
        }
        None
    }
}

/// A group of which at least one mock has taken a call.
struct CalledGroup<'a> {
    mocks: &'a [Arc<ActiveMock>],
    first_call: FirstCall,
}

impl CalledGroup<'_> {
    /// One endpoint knows the order in which its calls arrived. Between two, only the clock tells.
    fn came_before(&self, other: &Self) -> bool {
        if self.mocks[0].shares_endpoint_with(&other.mocks[0]) {
            self.first_call.exchange < other.first_call.exchange
        } else {
            self.first_call.taken_at < other.first_call.taken_at
        }
    }
}

/// The first few of `mocks`, for a message.
pub(super) fn names(mocks: &[Arc<ActiveMock>]) -> String {
    let shown = mocks.iter().take(MAX_NAMED_MOCKS);
    let mut names: Vec<_> = shown.map(|active| active.describe()).collect();
    if mocks.len() > MAX_NAMED_MOCKS {
        names.push("…".to_owned());
    }
    names.join(", ")
}
