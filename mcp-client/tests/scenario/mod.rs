//! Scenarios, against the listener.
#![cfg(feature = "scenario")]

mod expectations;
mod extending;
mod files;
mod mistakes;
mod reports;
mod rows;
mod running;
mod under_load;

use std::{fs, path::Path};

use mcp_testkit_client::scenario::{Report, Scenario};
use mcp_testkit_listener::{Listener, ListenerBuilder, MocksFile, matchers};
use serde_json::Value;
use tempfile::TempDir;

fn listener() -> ListenerBuilder {
    let mocks = MocksFile::parse("mocks.yaml", include_str!("mocks.yaml")).unwrap();
    mocks.configure(Listener::builder()).verify_on_drop(false)
}

fn server() -> Listener {
    listener().start().unwrap()
}

#[track_caller]
fn scenario(text: &str) -> Scenario {
    Scenario::parse("s.yaml", text).unwrap_or_else(|error| panic!("{error}"))
}

/// A scenario of one test with these steps, which stand on the third line.
fn with_steps(steps: &str) -> String {
    format!("tests:\n  - name: one\n    steps: [{steps}]")
}

async fn run(server: &Listener, text: &str) -> Report {
    scenario(text).server(server.url()).run().await
}

/// The arguments of each call of `tool`, in order.
fn arguments_of(server: &Listener, tool: &str) -> Vec<Value> {
    let calls = server.calls(matchers::name(tool));
    calls.iter().map(|call| call.arguments()).collect()
}

/// A folder with these files.
fn folder_of(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

/// Each test as its status and its name.
fn outcomes(report: &Report) -> Vec<String> {
    let tests = report.tests.iter();
    tests
        .map(|test| format!("{:?} {}", test.status, test.name))
        .collect()
}

#[track_caller]
fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
