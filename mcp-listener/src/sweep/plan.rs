//! Choosing the cases from what the first run has shown.

use std::{collections::HashSet, fmt, sync::Arc};

use mcp_testkit_core::method::{self, Method};
use serde::Serialize;

use super::{
    catalog::{FaultRow, QUIRKS, QuirkRow},
    watch::SeenRequest,
};

/// Where a case's fault strikes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Place {
    /// The `initialize` or `server/discover`.
    Handshake,
    /// The first list that the client fetches.
    List,
    /// A call of a tool, or else the first read of a resource or a prompt.
    Call,
    /// The first task that the client follows: its outcome, or the first request about it.
    Task,
    /// The whole server, as a quirk does.
    Server,
}

impl Place {
    pub(super) const OF_REQUESTS: [Self; 3] = [Self::Handshake, Self::List, Self::Call];
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Handshake => "handshake",
            Self::List => "list",
            Self::Call => "call",
            Self::Task => "task",
            Self::Server => "server",
        })
    }
}

/// One run with one thing wrong.
#[derive(Debug)]
pub(super) struct Case {
    pub(super) place: Place,
    pub(super) is_legal: bool,
    pub(super) trouble: Trouble,
}

#[derive(Debug)]
pub(super) enum Trouble {
    Fault(FaultRow, Arc<SeenRequest>),
    Quirk(&'static QuirkRow),
}

impl Case {
    pub(super) fn fault_name(&self) -> &str {
        match &self.trouble {
            Trouble::Fault(row, _) => &row.name,
            Trouble::Quirk(row) => row.name,
        }
    }

    pub(super) fn name(&self) -> String {
        format!("{}@{}", self.fault_name(), self.place)
    }

    pub(super) fn fault(&self) -> Option<&FaultRow> {
        match &self.trouble {
            Trouble::Fault(row, _) => Some(row),
            Trouble::Quirk(_) => None,
        }
    }

    pub(super) fn request(&self) -> Option<&SeenRequest> {
        match &self.trouble {
            Trouble::Fault(_, request) => Some(request),
            Trouble::Quirk(_) => None,
        }
    }
}

/// The request that the faults of `place` strike, if the client made one.
pub(super) fn request_for<'a>(
    place: Place,
    requests: &'a [SeenRequest],
    repeatable_tools: &HashSet<String>,
) -> Option<&'a SeenRequest> {
    let first = |wanted: &dyn Fn(&SeenRequest) -> bool| requests.iter().find(|it| wanted(it));
    let is_tool = |request: &SeenRequest| request.method == method::CALL_TOOL;
    match place {
        // A client that probes first has settled on the last one.
        Place::Handshake => requests
            .iter()
            .rfind(|it| Method::find(&it.method).is_some_and(|known| known.opens_connection)),
        Place::List => first(&|it| it.method.ends_with("/list") && it.method != method::LIST_TASKS),
        // A tool that must not run twice shows the most.
        Place::Call => first(&|it| it.must_not_repeat(repeatable_tools))
            .or_else(|| first(&is_tool))
            .or_else(|| first(&|it| method::run_name_key(&it.method).is_some())),
        Place::Task => first(&|it| [method::GET_TASK, method::TASK_RESULT].contains(&&*it.method)),
        Place::Server => None,
    }
}

/// Every case for a client that made these requests. `opens_get` says whether it opened the
/// optional GET stream.
pub(super) fn cases(
    rows: &[FaultRow],
    targets: &[(Place, Arc<SeenRequest>)],
    opens_get: bool,
) -> Vec<Case> {
    let mut cases = Vec::new();
    for row in rows {
        for (place, request) in targets {
            let fitting = request.faults.iter().find(|(fit, _)| fit.name == row.name);
            cases.extend(fitting.map(|(_, is_legal)| Case {
                place: *place,
                is_legal: *is_legal,
                trouble: Trouble::Fault(row.clone(), request.clone()),
            }));
        }
    }
    for row in QUIRKS {
        let is_used = targets
            .iter()
            .any(|(_, request)| request.transport == row.transport);
        if is_used && (opens_get || !row.needs_get) {
            cases.push(Case {
                place: Place::Server,
                is_legal: row.is_legal,
                trouble: Trouble::Quirk(row),
            });
        }
    }
    cases
}
