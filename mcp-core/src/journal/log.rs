//! The journal itself: a bounded list of entries and deviations.

use std::{collections::VecDeque, fmt, sync::Arc, time::SystemTime};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use super::{
    entry::{Entry, Origin},
    exchange::Exchange,
};
use crate::{
    limits::Limits,
    mask::Masker,
    rules::{Deviation, Unchecked},
};

/// How many deviations are kept whole; the rest are only counted. It also bounds the lists of
/// allowed deviations and of what went unchecked.
const MAX_DEVIATIONS: usize = 1_000;

/// Every message of a client or a listener, in both directions. Clones share one record.
///
/// ```
/// # fn test(journal: &mcp_testkit_core::Journal) {
/// // `client.journal()` and `server.journal()` give one.
/// journal.assert_conformant();
/// assert_eq!(journal.exchanges_of("tools/call")[0].arguments()["city"], "Paris");
/// println!("{journal}");
/// # }
/// ```
///
/// It is bounded by [`Limits`](crate::Limits) and drops its oldest entries first. `Display` gives
/// a transcript with secrets masked.
#[derive(Clone)]
pub struct Journal(Arc<Shared>);

/// What all clones of a journal share.
struct Shared {
    origin: Arc<Origin>,
    state: Mutex<State>,
    entry_added: Notify,
}

#[derive(Default)]
struct State {
    entries: VecDeque<Entry>,
    bytes: usize,
    /// How many entries were ever recorded. A waiter uses it to tell which ones are new.
    recorded: u64,
    dropped: u64,
    deviations: Vec<Deviation>,
    deviation_count: u64,
    allowed: Vec<Deviation>,
    unchecked: Vec<Unchecked>,
}

impl Journal {
    pub(super) fn new(masker: Masker) -> Self {
        let origin = Origin {
            started: Instant::now(),
            started_at: SystemTime::now(),
            masker,
        };
        Self(Arc::new(Shared {
            origin: Arc::new(origin),
            state: Mutex::default(),
            entry_added: Notify::new(),
        }))
    }

    pub(super) fn origin(&self) -> &Arc<Origin> {
        &self.0.origin
    }

    /// Appends `entry`, and drops the oldest entries until the journal is within `limits`.
    pub(super) fn add_entry(&self, entry: Entry, limits: &Limits) {
        let mut state = self.0.state.lock();
        state.recorded += 1;
        state.bytes += entry.memory_bytes();
        state.entries.push_back(entry);
        while state.entries.len() > limits.journal_entries() || state.bytes > limits.journal_bytes()
        {
            let Some(oldest) = state.entries.pop_front() else {
                break;
            };
            state.bytes -= oldest.memory_bytes();
            state.dropped += 1;
        }
        drop(state);
        self.0.entry_added.notify_waiters();
    }

    pub(super) fn add_deviation(&self, deviation: &Deviation) {
        let mut state = self.0.state.lock();
        state.deviation_count += 1;
        if state.deviations.len() < MAX_DEVIATIONS {
            state.deviations.push(deviation.clone());
        }
    }

    pub(super) fn add_allowed(&self, deviation: &Deviation) {
        let mut state = self.0.state.lock();
        if state.allowed.len() < MAX_DEVIATIONS {
            state.allowed.push(deviation.clone());
        }
    }

    /// Gives whether it was added. The same thing is noted only once.
    pub(super) fn add_unchecked(&self, unchecked: &Unchecked) -> bool {
        let mut state = self.0.state.lock();
        let is_added =
            state.unchecked.len() < MAX_DEVIATIONS && !state.unchecked.contains(unchecked);
        if is_added {
            state.unchecked.push(unchecked.clone());
        }
        is_added
    }

    /// The entries that it still holds, oldest first.
    pub fn entries(&self) -> Vec<Entry> {
        self.0.state.lock().entries.iter().cloned().collect()
    }

    /// The entries for a transcript. A secret that any of them shows by its name is masked in all.
    pub(super) fn entries_to_show(&self) -> Vec<Entry> {
        let mut entries = self.entries();
        let masker = self.masker().clone().learning();
        for entry in &entries {
            entry.teach(&masker);
        }
        let origin = Arc::new(Origin {
            masker,
            ..*self.0.origin
        });
        for entry in &mut entries {
            entry.origin = origin.clone();
        }
        entries
    }

    /// Each request that it still holds, with its response.
    pub fn exchanges(&self) -> Vec<Exchange> {
        Exchange::pair(self.entries())
    }

    /// The exchanges whose request has this method.
    pub fn exchanges_of(&self, method: &str) -> Vec<Exchange> {
        let mut exchanges = self.exchanges();
        exchanges.retain(|exchange| exchange.method() == method);
        exchanges
    }

    /// The first entry, past or future, that `wanted` accepts. It sets no deadline of its own.
    pub async fn wait_for(&self, wanted: impl FnMut(&Entry) -> bool) -> Entry {
        self.wait_after(0, wanted).await
    }

    /// How many entries it has ever recorded, those that it has dropped or forgotten included.
    pub fn recorded(&self) -> u64 {
        self.0.state.lock().recorded
    }

    /// Like [`wait_for`](Self::wait_for), but leaves out the first `past` entries, a number that
    /// [`recorded`](Self::recorded) gave.
    pub async fn wait_after(&self, past: u64, mut wanted: impl FnMut(&Entry) -> bool) -> Entry {
        let mut seen = past;
        loop {
            let entry_added = self.0.entry_added.notified();
            let fresh: Vec<_> = {
                let state = self.0.state.lock();
                let unseen =
                    usize::try_from(state.recorded.saturating_sub(seen)).unwrap_or(usize::MAX);
                seen = seen.max(state.recorded);
                state
                    .entries
                    .range(state.entries.len().saturating_sub(unseen)..)
                    .cloned()
                    .collect()
            };
            if let Some(entry) = fresh.into_iter().find(&mut wanted) {
                return entry;
            }
            entry_added.await;
        }
    }

    /// How many entries it has dropped to stay within its limits.
    pub fn dropped(&self) -> u64 {
        self.0.state.lock().dropped
    }

    /// The first thousand rules that the peer broke.
    pub fn deviations(&self) -> Vec<Deviation> {
        self.0.state.lock().deviations.clone()
    }

    /// How many rules the peer broke in all.
    pub fn deviation_count(&self) -> u64 {
        self.0.state.lock().deviation_count
    }

    /// The first thousand breaches of rules that the builder was told to `allow`. They are not
    /// among the [`deviations`](Self::deviations), and fail nothing.
    pub fn allowed_deviations(&self) -> Vec<Deviation> {
        self.0.state.lock().allowed.clone()
    }

    /// What could not be checked, and why. Such a thing may be wrong, but fails nothing.
    pub fn unchecked(&self) -> Vec<Unchecked> {
        self.0.state.lock().unchecked.clone()
    }

    /// Asserts that the peer broke no rule of the protocol, other than those that are allowed.
    ///
    /// # Panics
    ///
    /// If it did, with a list of them.
    #[track_caller]
    pub fn assert_conformant(&self) {
        let count = self.deviation_count();
        assert!(
            count == 0,
            "the peer broke the protocol {count} time(s):{}",
            self.deviation_list()
        );
    }

    /// Asserts that the peer broke the rule of this name.
    ///
    /// # Panics
    ///
    /// If it did not, with the rules that it did break.
    #[track_caller]
    pub fn assert_deviation(&self, rule: &str) {
        let found = self
            .deviations()
            .iter()
            .any(|deviation| deviation.rule() == rule);
        assert!(
            found,
            "the peer did not break `{rule}`; it broke {} other rule(s){}",
            self.deviation_count(),
            self.deviation_list()
        );
    }

    fn deviation_list(&self) -> String {
        self.deviations()
            .iter()
            .take(20)
            .map(|deviation| format!("\n  - {deviation}"))
            .collect()
    }

    /// The masker that it shows its entries through.
    pub fn masker(&self) -> &Masker {
        &self.0.origin.masker
    }

    /// Forgets all entries and deviations.
    pub fn clear(&self) {
        let mut state = self.0.state.lock();
        *state = State {
            recorded: state.recorded,
            ..State::default()
        };
    }
}

impl fmt::Display for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dropped = self.dropped();
        if dropped > 0 {
            writeln!(f, "({dropped} earlier entries were dropped)")?;
        }
        for entry in self.entries_to_show() {
            writeln!(f, "{entry}")?;
        }
        for deviation in self.deviations() {
            writeln!(f, "deviation: {deviation}")?;
        }
        for deviation in self.allowed_deviations() {
            writeln!(f, "allowed: {deviation}")?;
        }
        for unchecked in self.unchecked() {
            writeln!(f, "note: {unchecked}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = self.0.state.lock();
        f.debug_struct("Journal")
            .field("entries", &state.entries.len())
            .field("deviations", &state.deviation_count)
            .finish()
    }
}
