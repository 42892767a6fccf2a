//! What a load run keeps.
#![cfg(feature = "load")]

use std::io;

use mcp_testkit_client::load::{Load, Report, User, Workload};
use mcp_testkit_listener::{Listener, Mock, Reply};
use serde_json::json;

use crate::support::KIB;

/// Runs one user, whose only step fails with `message(iteration)`.
async fn fail_with(iterations: u64, message: fn(u64) -> String) -> Report {
    let server = Listener::start().unwrap();
    let workload = Workload::closure(server.url(), move |user: User| async move {
        let error = io::Error::other(message(user.iteration()));
        Ok(user.measure("step", async { Err(error) }).await?)
    });
    Load::new(workload).iterations(iterations).run().await
}

#[tokio::test]
async fn a_report_keeps_300_characters_of_an_error_message() {
    let report = fail_with(1, |_| "é".repeat(400)).await;
    let messages = Vec::from_iter(report.error_messages.into_keys());
    assert_eq!(messages, ["é".repeat(300) + "…"]);
}

#[tokio::test]
async fn a_step_has_20_groups_of_errors_and_one_for_the_others() {
    let report = fail_with(25, |iteration| format!("status {iteration}")).await;
    let others = &report.error_groups[0];
    assert_eq!(report.error_groups.len(), 21);
    assert_eq!((others.message.as_str(), others.count), ("(others)", 5));
}

/// The sizes of the entries in a user's journal after 60 calls that each send about `bytes`.
async fn sizes_in_journal(bytes: usize) -> Vec<usize> {
    let mock = Mock::tool("work").respond(Reply::text("done"));
    let server = Listener::builder().mount(mock).start().unwrap();
    let (hand_over, handed_over) = std::sync::mpsc::channel();
    let workload = Workload::closure(server.url(), move |user: User| {
        hand_over.send(user.client().journal().clone()).unwrap();
        async move {
            let arguments = json!({ "text": "a".repeat(bytes) });
            user.call_tool("work", arguments).await?;
            Ok(())
        }
    });
    let report = Load::new(workload).iterations(60).run().await;
    report.assert_passed();
    let entries = handed_over.recv().unwrap().entries();
    entries.iter().map(|entry| entry.size()).collect()
}

#[tokio::test]
async fn a_users_journal_keeps_100_entries_and_256_kib() {
    assert_eq!(sizes_in_journal(0).await.len(), 100);
    // Headers count too, so the messages themselves have somewhat less.
    let bytes: usize = sizes_in_journal(16 * KIB).await.iter().sum();
    assert!((200 * KIB..=256 * KIB).contains(&bytes), "{bytes}");
}
