//! Steps that a virtual user runs, described so that a host can show them in a form.
//!
//! ```
//! use mcp_testkit_client::actions::{Actions, Context};
//! # use mcp_testkit_listener::{Listener, Mock, Reply};
//!
//! # #[tokio::main] async fn main() {
//! # let sum = Mock::tool("sum").respond(Reply::text("3"));
//! # let server = Listener::builder().mount(sum).start().unwrap();
//! # let url = server.url();
//! let actions = Actions::new();
//! let mut user = Context::new();
//! actions.run("MCP_CONNECT", &mut user, [("url", url)]).await;
//!
//! let values = [("tool", "sum"), ("arguments", r#"{"numbers":[1,2]}"#)];
//! let sample = actions.run("MCP_TOOL_CALL", &mut user, values).await;
//! assert_eq!((sample.is_success(), sample.content()), (true, "3"));
//! # }
//! ```

mod action;
mod builtin;
mod context;
mod parameters;
mod path;
mod path_step;
mod registry;
mod sample;

pub use action::Action;
#[cfg(feature = "scenario")]
pub(crate) use builtin::CONNECT;
pub use context::Context;
pub use parameters::{Parameter, Values};
pub use path::Path;
pub use path_step::PathStep;
pub use registry::Actions;
pub use sample::Sample;
