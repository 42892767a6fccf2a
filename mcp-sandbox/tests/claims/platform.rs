//! The limits of sandboxes and of the gateway.

use std::{
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use mcp_testkit_client::Client;
use mcp_testkit_sandbox::{
    Error, async_trait,
    gateway::{Gateway, GrantRequest, Teams},
    platform::{
        Actor, AuditOutcome, Directory, Email, ManualClock, MemoryStore, Platform, Record, Role,
        Store, System,
    },
    sandbox::{Profile, Sandbox, SandboxOptions},
};
use parking_lot::Mutex;
use serde_json::json;

use crate::support::{assert_says, assert_session_limit, seconds};

#[tokio::test]
async fn a_sandbox_keeps_1000_sessions() {
    let sandbox = Sandbox::start(Profile::Tools).await.unwrap();
    assert_session_limit(&sandbox.url(), sandbox.token().unwrap().expose(), 1_000).await;
}

#[test]
fn a_sandbox_keeps_1000_captures_for_7_days_by_default() {
    let options = SandboxOptions::new(Profile::Tools);
    let documented = options.clone().with_retention(seconds(7 * 86_400), 1_000);
    assert_eq!(options, documented);
}

#[tokio::test]
async fn a_capture_keeps_65536_characters_of_each_body() {
    let sandbox = Sandbox::start(Profile::Tools).await.unwrap();
    let builder = Client::builder().bearer(sandbox.token().unwrap().expose());
    let client = builder.connect(sandbox.url()).await.unwrap();
    let arguments = json!({ "message": "é".repeat(70_000) });
    client.call_tool("echo", arguments).await.unwrap();

    let capture = &sandbox.captures(1).await.unwrap()[0];
    assert_eq!(capture.request.chars().count(), 65_536);
    assert_eq!(capture.response.chars().count(), 65_536);
}

/// A directory with the team `acme`, and that team's owner.
fn team_with_owner() -> (Teams, Actor) {
    let (teams, owner) = (Teams::new(), Actor::new("acme", "ada"));
    teams.set_member(&owner, Role::Owner);
    (teams, owner)
}

#[tokio::test]
async fn each_gateway_counts_the_requests_of_a_grant_by_itself() {
    let platform = Platform::new().with_clock(ManualClock::new(SystemTime::now()));
    let (teams, owner) = team_with_owner();
    let gateways = [(); 2].map(|()| Gateway::new(platform.clone(), teams.clone()));
    let granted = gateways[0].create_grant(&owner, GrantRequest::new("agent"));
    let builder = Client::builder().bearer(granted.await.unwrap().1.expose());

    for gateway in gateways {
        let server = gateway.listener_builder().start().unwrap();
        // Connecting is the first request.
        let agent = builder.connect(server.url()).await.unwrap();
        for _ in 1..120 {
            agent.ping().await.unwrap();
        }
        assert_says(agent.ping().await.unwrap_err(), "429");
    }
}

/// Has one grant made and 2,000 refused. Pruning comes by chance, on one entry in 64.
async fn fill_the_audit_log(platform: &Platform) {
    let (teams, owner) = team_with_owner();
    let (gateway, stranger) = (
        Gateway::new(platform.clone(), teams),
        Actor::new("acme", "bob"),
    );
    let request = || GrantRequest::new("agent");
    gateway.create_grant(&owner, request()).await.unwrap();
    for _ in 0..2_000 {
        gateway
            .create_grant(&stranger, request())
            .await
            .unwrap_err();
    }
}

#[tokio::test]
async fn refusals_are_pruned_apart_from_the_other_entries_of_the_audit_log() {
    let platform = Platform::new().with_audit_entries(10);
    fill_the_audit_log(&platform).await;

    let log = platform.audit_log("acme", 10_000).await.unwrap();
    assert!((11..1_900).contains(&log.len()), "{}", log.len());
    assert!(log.iter().any(|it| it.outcome == AuditOutcome::Succeeded));
}

/// A store that notes how many records it was last told to keep.
#[derive(Default)]
struct WatchedStore {
    records: MemoryStore,
    kept: Mutex<Option<usize>>,
}

#[async_trait]
impl Store for WatchedStore {
    async fn put(&self, collection: &str, record: Record) -> Result<(), Error> {
        self.records.put(collection, record).await
    }

    async fn get(&self, collection: &str, key: &str) -> Result<Option<Record>, Error> {
        self.records.get(collection, key).await
    }

    async fn latest(&self, collection: &str, most: usize) -> Result<Vec<Record>, Error> {
        self.records.latest(collection, most).await
    }

    async fn remove(&self, collection: &str, key: &str) -> Result<bool, Error> {
        self.records.remove(collection, key).await
    }

    async fn prune(&self, collection: &str, keep: usize, before: SystemTime) -> Result<(), Error> {
        *self.kept.lock() = Some(keep);
        self.records.prune(collection, keep, before).await
    }
}

#[tokio::test]
async fn the_audit_log_is_pruned_to_100000_entries_by_default() {
    let store = Arc::new(WatchedStore::default());
    fill_the_audit_log(&Platform::new().with_store(store.clone())).await;
    assert_eq!(*store.kept.lock(), Some(100_000));
}

#[tokio::test]
async fn an_inbox_keeps_its_newest_1000_emails() {
    let teams = Teams::new();
    teams.add_inbox("acme", System::new("inbox", "Inbox", None, "a@example.com"));
    for number in 0..=1_000 {
        let email = Email::new(UNIX_EPOCH, &number.to_string());
        teams.deliver("acme", "inbox", email).unwrap();
    }
    let emails = teams.emails("acme", "inbox", 2_000).await.unwrap();
    assert_eq!((emails.len(), emails[999].subject.as_str()), (1_000, "1"));
}
