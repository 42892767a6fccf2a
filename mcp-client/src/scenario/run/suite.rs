//! Running a scenario as a regression suite, once or in each revision.

use std::pin::pin;

use mcp_testkit_core::Revision;
use tokio::time::Instant;

use super::{
    round::{Round, SuiteOptions},
    servers::Servers,
};
use crate::{
    client::ClientBuilder,
    scenario::{plan::Strictness, report::Report},
};

/// Runs the suite, once or in each revision, until it ends or `stop` does.
pub(in crate::scenario) async fn run(
    servers: &Servers,
    mut builder: ClientBuilder,
    options: &SuiteOptions,
    stop: impl Future<Output = ()>,
) -> Report {
    let started = Instant::now();
    // A strict client would fail a call for a deviation, and so hide what else is wrong with it.
    let strictness = Strictness {
        all_rules: std::mem::take(&mut builder.options.strict),
        rules: Vec::new(),
    };
    #[cfg(feature = "schema")]
    {
        builder = builder.check_schemas();
    }
    let mut stop = pin!(stop);
    let mut report = Report::default();
    let mut pinned = builder.options.revision.or(servers.plan.revision);
    if options.in_all_revisions {
        pinned = None;
    }
    loop {
        builder.options.revision = pinned;
        let mut round = Round::new(servers, &builder, options, &strictness, &mut report);
        round.run(stop.as_mut()).await;
        // The first round has found the newest revision. Each further one tries the next older.
        let older = Revision::ALL
            .iter()
            .rev()
            .find(|it| Some(**it) < round.revision);
        pinned = older.copied();
        if !options.in_all_revisions || pinned.is_none() || report.incomplete {
            break;
        }
    }
    report.seconds = started.elapsed().as_secs_f64();
    report
}
