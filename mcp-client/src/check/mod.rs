//! Finds a server's bugs with no test written. Needs the feature `check`.
//!
//! ```
//! use mcp_testkit_client::check::Check;
//! # use mcp_testkit_listener::Listener;
//!
//! # #[tokio::main] async fn main() -> Result<(), mcp_testkit_client::Error> {
//! # let server = Listener::builder().verify_on_drop(false).start().unwrap();
//! # let url = server.url();
//! Check::new().call_all_tools().run(url).await?.assert_clean();
//! # Ok(()) }
//! ```
//!
//! A run reads the definitions, calls each tool with inputs from its schema, and provokes the
//! protocol. By default it calls only tools that are marked `readOnlyHint`, and a hint can lie.
//!
//! | Implement | To |
//! |---|---|
//! | [`CallCheck`] | judge each answer; what it finds is confirmed and shrunk |
//! | [`ServerCheck`] | look at the definitions, or send requests of your own |
//! | [`ValueSource`] | supply values that a schema cannot tell, such as ids that exist |

#[cfg(feature = "scenario")]
mod action;
mod builder;
mod call_check;
mod calls;
mod causes;
mod chains;
mod definitions;
mod good_calls;
mod inputs;
mod investigation;
mod ledger;
mod link;
mod memory;
mod opening;
mod options;
mod probes;
mod replay;
mod report;
mod reproduce;
mod request;
mod rules;
mod run;
mod saving;
mod server;
mod server_check;
mod settings;
mod stack_traces;
mod symptoms;
mod tool_run;
mod trial;
mod value_source;

#[cfg(feature = "scenario")]
pub(crate) use action::CheckAction;
pub use builder::Check;
pub use call_check::CallCheck;
pub use definitions::hosts::Host;
pub use inputs::input::Breach;
pub use mcp_testkit_core::findings::{Finding, Severity, Subject};
pub use report::{Report, ToolSummary};
pub use request::Request;
pub use rules::rule_names;
pub use server::{Server, Status};
pub use server_check::ServerCheck;
pub use trial::Trial;
pub use value_source::{Argument, ValueSource};
