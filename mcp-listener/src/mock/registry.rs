//! Where mounted mocks are kept.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
};

use mcp_testkit_core::{method, model::Change};
use parking_lot::RwLock;

use super::{
    active::{ActiveMock, Mounting, Rank},
    definitions::Definitions,
    fixture::Fixture,
    index::MockIndex,
    subject::Subject,
    verify::{self, Order},
};
use crate::{
    call::Call,
    shared::{Shared, VerifyError},
};

/// All that is mounted, indexed so that a call costs the same however many mocks there are.
///
/// Mocks hold a user's code, so they are neither run nor dropped under the lock.
pub(crate) struct Registry {
    shared: Arc<Shared>,
    state: RwLock<State>,
}

#[derive(Default)]
struct State {
    /// What each `mount` added, by the id of its mounting.
    fixtures: BTreeMap<u64, MountedFixture>,
    /// The mocks that are for one name or URI.
    by_name: HashMap<String, MockIndex>,
    /// All other mocks.
    nameless: MockIndex,
    /// The orders given to `expect_order`.
    orders: Vec<Order>,
    /// Built when it is first needed after a change.
    definitions: OnceLock<Arc<Definitions>>,
    mocks_mounted: u64,
    /// Counts the changes of the indexes, so that a call notices one between two of its mocks.
    version: u64,
}

struct MountedFixture {
    mocks: Vec<Arc<ActiveMock>>,
    listed: Vec<Subject>,
    overrides: bool,
    orders: Vec<Order>,
}

impl Registry {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            state: RwLock::default(),
        }
    }

    pub(super) fn shared(&self) -> &Arc<Shared> {
        &self.shared
    }

    /// Mounts `fixture`, in the place of what `mounting` had before.
    pub(super) fn mount(&self, fixture: Fixture, mounting: &Arc<Mounting>) -> Vec<Arc<ActiveMock>> {
        let seed = self.shared.options.seed;
        let mut state = self.state.write();
        let replaced = state.remove(mounting.id);
        let mut mocks = Vec::new();
        for mock in fixture.mocks {
            state.mocks_mounted += 1;
            let active = Arc::new(ActiveMock::new(
                mock,
                mounting.clone(),
                state.mocks_mounted,
                seed,
            ));
            state.add_to_index(active.clone());
            mocks.push(active);
        }
        let mut orders = Vec::new();
        for indexes in fixture.orders {
            orders.push(Order::new(
                indexes.iter().map(|&index| vec![mocks[index].clone()]),
            ));
        }
        let mounted = MountedFixture {
            mocks: mocks.clone(),
            listed: fixture.listed,
            overrides: mounting.overrides,
            orders,
        };
        state.fixtures.insert(mounting.id, mounted);
        state.definitions.take();
        drop(state);
        drop(replaced);
        mocks
    }

    /// The changes that concern what one `mount` added.
    pub(super) fn changes_of(&self, mounting_id: u64) -> Vec<Change> {
        let state = self.state.read();
        let subjects = state
            .fixtures
            .get(&mounting_id)
            .into_iter()
            .flat_map(MountedFixture::subjects);
        subjects.flat_map(Subject::changes).collect()
    }

    /// The mocks of one `mount` that are still there.
    pub(super) fn mocks_of(&self, mounting_id: u64) -> Vec<Arc<ActiveMock>> {
        let state = self.state.read();
        let fixture = state.fixtures.get(&mounting_id);
        fixture
            .map(|fixture| fixture.mocks.clone())
            .unwrap_or_default()
    }

    /// Takes away one mock, if it is still there, and checks the count that it expected.
    pub(super) fn unmount_one(&self, active: &Arc<ActiveMock>) -> Result<(), VerifyError> {
        if !self.state.write().remove_one(active) {
            return Ok(());
        }
        VerifyError::check(
            verify::unmet(std::slice::from_ref(active), &[]),
            &self.shared,
        )
    }

    /// Takes away what one `mount` added, if it is still there, and checks what that expected.
    pub(super) fn unmount(&self, mounting_id: u64) -> Result<(), VerifyError> {
        let Some(fixture) = self.state.write().remove(mounting_id) else {
            return Ok(());
        };
        VerifyError::check(verify::unmet(&fixture.mocks, &fixture.orders), &self.shared)
    }

    /// Forgets all mocks and expectations.
    pub(crate) fn clear(&self) {
        let mut state = self.state.write();
        let old = std::mem::take(&mut *state);
        state.version = old.version + 1;
        drop(state);
        drop(old);
    }

    pub(crate) fn expect_order(&self, order: Order) {
        self.state.write().orders.push(order);
    }

    /// Checks the expected counts and orders, and that no problem was reported.
    pub(crate) fn verify(&self) -> Result<(), VerifyError> {
        let mut problems = self.shared.problems.lines();
        problems.extend(self.shared.recorder.first_panic());
        problems.extend(verify::unmet(&self.mocks(), &self.orders()));
        VerifyError::check(problems, &self.shared)
    }

    /// The mocks that might take `call`, in the order of trying, after the one that was tried last.
    pub(crate) fn candidates(
        &self,
        call: &Call,
        mut last_tried: Option<Rank>,
    ) -> impl Iterator<Item = Arc<ActiveMock>> {
        let mut keyed = Vec::new();
        let mut version = None;
        // The lock is taken anew for each, since the caller runs their matchers in between.
        std::iter::from_fn(move || {
            let mut outdated = Vec::new();
            let state = self.state.read();
            if version.replace(state.version) != Some(state.version) {
                outdated = std::mem::replace(&mut keyed, state.keyed_after(call, last_tried));
            }
            let unkeyed = state
                .indexes_for(call)
                .filter_map(|index| index.next_unkeyed(call, last_tried));
            let next = unkeyed
                .chain(keyed.last())
                .min_by_key(|active| active.rank)?
                .clone();
            keyed.pop_if(|active| active.rank == next.rank);
            last_tried = Some(next.rank);
            drop(state);
            drop(outdated);
            Some(next)
        })
    }

    /// A mock that answers all calls for the name that `active` is for, before `active` sees them.
    pub(super) fn shadow_of(&self, active: &ActiveMock) -> Option<Arc<ActiveMock>> {
        let state = self.state.read();
        let subject = &active.mock.subject;
        let earlier = state.by_name.get(subject.name()?)?.unkeyed().iter();
        earlier
            .take_while(|other| other.rank < active.rank)
            .find(|other| other.mock.takes_all() && other.mock.subject.method() == subject.method())
            .cloned()
    }

    /// All mocks, in the order of mounting.
    pub(super) fn mocks(&self) -> Vec<Arc<ActiveMock>> {
        let state = self.state.read();
        state
            .fixtures
            .values()
            .flat_map(|fixture| &fixture.mocks)
            .cloned()
            .collect()
    }

    fn orders(&self) -> Vec<Order> {
        let state = self.state.read();
        let of_fixtures = state.fixtures.values().flat_map(|fixture| &fixture.orders);
        of_fixtures.chain(&state.orders).cloned().collect()
    }

    pub(crate) fn definitions(&self) -> Arc<Definitions> {
        let state = self.state.read();
        state
            .definitions
            .get_or_init(|| Arc::new(state.derive_definitions()))
            .clone()
    }
}

impl State {
    fn indexes_for(&self, call: &Call) -> impl Iterator<Item = &MockIndex> + use<'_> {
        let named = call.name().and_then(|name| self.by_name.get(name));
        named.into_iter().chain([&self.nameless])
    }

    /// The mocks whose keys `call` has and that rank after `last_tried`. The next to try is the last.
    fn keyed_after(&self, call: &Call, last_tried: Option<Rank>) -> Vec<Arc<ActiveMock>> {
        let mut keyed = Vec::new();
        for index in self.indexes_for(call) {
            index.find_keyed(call, &mut keyed);
        }
        keyed.retain(|active| Some(active.rank) > last_tried);
        keyed.sort_unstable_by_key(|active| Reverse(active.rank));
        keyed
    }

    fn add_to_index(&mut self, active: Arc<ActiveMock>) {
        self.version += 1;
        let index = match active.mock.subject.name() {
            Some(name) => self.by_name.entry(name.to_owned()).or_default(),
            None => &mut self.nameless,
        };
        index.add(active);
    }

    fn remove(&mut self, mounting_id: u64) -> Option<MountedFixture> {
        let fixture = self.fixtures.remove(&mounting_id)?;
        self.retain_in_index(|active| active.mounting_id() != mounting_id);
        Some(fixture)
    }

    /// Takes a mock out of its fixture, and out of that fixture's orders. False if it was not there.
    fn remove_one(&mut self, active: &Arc<ActiveMock>) -> bool {
        let stays = |other: &Arc<ActiveMock>| !Arc::ptr_eq(other, active);
        let Some(fixture) = self.fixtures.get_mut(&active.mounting_id()) else {
            return false;
        };
        if fixture.mocks.iter().all(stays) {
            return false;
        }
        fixture.mocks.retain(stays);
        for order in &mut fixture.orders {
            order.retain(stays);
        }
        self.retain_in_index(stays);
        true
    }

    fn retain_in_index(&mut self, stays: impl Fn(&Arc<ActiveMock>) -> bool) {
        self.version += 1;
        self.nameless.retain(&stays);
        for mocks in self.by_name.values_mut() {
            mocks.retain(&stays);
        }
        self.by_name.retain(|_, mocks| !mocks.is_empty());
        self.definitions.take();
    }

    fn derive_definitions(&self) -> Definitions {
        let mut definitions = Definitions::of(self.subjects());
        for active in self.fixtures.values().flat_map(|fixture| &fixture.mocks) {
            let mock = &active.mock;
            if let Some(support) = mock.task_support
                && mock.subject.allows_method(method::CALL_TOOL)
            {
                definitions.add_task_replies(&mock.subject, support);
            }
        }
        definitions
    }

    fn subjects(&self) -> impl Iterator<Item = (&Subject, bool)> {
        self.fixtures.values().flat_map(|fixture| {
            fixture
                .subjects()
                .map(|subject| (subject, fixture.overrides))
        })
    }
}

impl MountedFixture {
    fn subjects(&self) -> impl Iterator<Item = &Subject> {
        let mocked = self.mocks.iter().map(|active| &active.mock.subject);
        self.listed.iter().chain(mocked)
    }
}
