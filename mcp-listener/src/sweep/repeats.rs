//! Telling a call that was sent again from those that the client always makes.

use super::{run::Run, watch::ToolRuns};
use crate::session::Fingerprint;

/// A call that ran more often than it does with no fault.
pub(super) struct Repeat<'a> {
    pub(super) description: &'a str,
    pub(super) count: u64,
    /// It is not certain where the runs with no fault differ in how often they call the tool.
    pub(super) is_certain: bool,
}

/// The repeat in `run`, compared with the two runs that had no fault.
pub(super) fn find<'a>(run: &'a Run, baselines: [&Run; 2]) -> Option<Repeat<'a>> {
    let runs = run.seen.tool_runs.iter();
    runs.filter(|(_, runs)| !baselines[0].repeatable_tools.contains(&runs.tool))
        .filter_map(|(key, runs)| repeat_of(key, runs, run, baselines))
        .min_by_key(|repeat| (!repeat.is_certain, repeat.description))
}

fn repeat_of<'a>(
    key: &Fingerprint,
    runs: &'a ToolRuns,
    run: &Run,
    baselines: [&Run; 2],
) -> Option<Repeat<'a>> {
    let tool = &runs.tool;
    let counts = |run: &Run| -> Vec<u64> {
        let of_tool = run.seen.tool_runs.values().filter(|it| it.tool == *tool);
        of_tool.map(|it| it.count).collect()
    };
    let total = |run: &Run| counts(run).iter().sum::<u64>();
    let [first, second] = baselines;

    let with_same_arguments = baselines.map(|it| Some(it.seen.tool_runs.get(key)?.count));
    let with_any_arguments = || baselines.into_iter().flat_map(counts).max();
    let usual = with_same_arguments.into_iter().flatten().max();
    // Arguments that hold a time or a random id are new in each attempt, so only the total tells.
    let mut first_calls = first.seen.tool_runs.iter();
    let has_changing_arguments =
        first_calls.any(|(key, it)| it.tool == *tool && !second.seen.tool_runs.contains_key(key));

    let count = if runs.count > usual.or_else(with_any_arguments).unwrap_or(1) {
        runs.count
    } else if has_changing_arguments && total(run) > total(first).max(total(second)) {
        total(run)
    } else {
        return None;
    };
    Some(Repeat {
        description: &runs.description,
        count,
        is_certain: total(first) == total(second),
    })
}
