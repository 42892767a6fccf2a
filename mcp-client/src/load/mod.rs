//! Load testing: virtual users, each with a client of its own, on any transport. Needs the feature
//! `load`.
//!
//! ```
//! use mcp_testkit_client::load::{Load, User, Workload};
//! use serde_json::json;
//! # use mcp_testkit_listener::{Listener, Mock};
//!
//! # #[tokio::main] async fn main() {
//! # let server = Listener::builder().mount(Mock::tool("echo")).start().unwrap();
//! let workload = Workload::closure(server.url(), |user: User| async move {
//!     let message = format!("user {}", user.number());
//!     user.call_tool("echo", json!({ "message": message })).await?;
//!     Ok(())
//! });
//! let load = Load::new(workload).users(4).iterations(25);
//! let report = load.threshold("errors<1%".parse().unwrap()).run().await;
//! report.assert_passed();
//! assert_eq!(report.calls, 100);
//! # }
//! ```

// `run` starts users in a `pool`. Each is a `virtual_user` that does the `workload` when its
// `pacing` says so. Its `recorder` turns each step into a `measurement`, and the `collector` adds
// those up to a `report`.

mod chart;
mod collector;
mod cpu;
mod error_groups;
mod html;
mod junit;
#[cfg(feature = "locust")]
pub mod locust;
mod measurement;
mod pacing;
mod pool;
mod recorder;
mod report;
mod run;
mod shortfalls;
mod statistics;
mod step_chart;
mod table;
mod threshold;
mod timeline;
mod user;
mod virtual_user;
mod workload;

pub use measurement::{Measurement, Outcome, Phase, Reporter};
pub use report::{ErrorGroup, Latency, Moment, Report, Row, Verdict};
pub use run::{Load, Running};
pub use threshold::Threshold;
pub use user::User;
pub use workload::Workload;
