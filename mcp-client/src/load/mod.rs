//! Load testing: virtual users, each with a client of its own, on any transport.
//!
//! ```
//! use mcp_testkit_client::load::{Load, User, Workload};
//! use serde_json::json;
//! # use mcp_testkit_listener::{Listener, Mock};
//!
//! # #[tokio::main] async fn main() {
//! # let server = Listener::builder().mount(Mock::tool("echo")).start().unwrap();
//! let workload = Workload::closure(server.url(), |user: User| async move {
//!     user.call_tool("echo", json!({ "message": format!("user {}", user.number()) })).await?;
//!     Ok(())
//! });
//! let report = Load::new(workload).users(4).iterations(25).threshold("errors<1%".parse().unwrap()).run().await;
//! report.assert_passed();
//! assert_eq!(report.calls, 100);
//! # }
//! ```

mod chart;
mod collector;
mod crew;
mod html;
mod life;
#[cfg(feature = "locust")]
pub mod locust;
mod measurement;
mod pace;
mod report;
mod run;
mod tally;
mod threshold;
mod user;
mod workload;

pub use measurement::{Measurement, Outcome, Phase, Reporter};
pub use report::{Latency, Moment, Report, Row, Verdict};
pub use run::{Load, Running};
pub use threshold::Threshold;
pub use user::User;
pub use workload::Workload;
