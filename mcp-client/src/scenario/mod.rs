//! Test suites that are written as YAML or JSON files. The same file runs under load. Needs the
//! feature `scenario`.
//!
//! ```
//! use mcp_testkit_client::scenario::Scenario;
//! # use mcp_testkit_listener::{Listener, Mock, Reply};
//!
//! # #[tokio::main] async fn main() {
//! # let server = Listener::start().unwrap();
//! # server.mount(Mock::tool("add_note").respond(Reply::structured(serde_json::json!({ "id": 7 }))));
//! # server.mount(Mock::tool("read_note").respond(Reply::text("Buy milk")));
//! let scenario = Scenario::parse("notes.yaml", r#"
//! tests:
//!   - name: keeps a note
//!     steps:
//!       - tool: add_note
//!         arguments: { text: Buy milk }
//!         capture: { id: $.json.id }
//!       - tool: read_note
//!         arguments: { id: "{{id}}" }
//!         expect: { text: { contains: milk } }
//! "#).unwrap();
//! scenario.server(server.url()).run().await.assert_passed();
//! # }
//! ```
//!
//! The manual's page `docs/scenarios.md` describes the format.

// `read` turns files into a `plan`, whose steps hold `values` to send and what they `expect`. `run`
// carries a plan out, and gives a `report` or feeds the load runner.

mod builder;
mod expect;
#[cfg(feature = "load")]
mod for_load;
mod junit;
mod location;
mod plan;
mod read;
mod report;
mod run;
mod runnable;
mod values;

pub use builder::ScenarioBuilder;
pub use expect::matcher::Matcher;
pub use report::{Failure, Report, RowPlace, Status, TestResult};
#[cfg(feature = "load")]
pub(crate) use run::under_load::{ScenarioUser, Seat};
pub use runnable::Scenario;
