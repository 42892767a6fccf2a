//! Typed views of the protocol's objects.
//!
//! Each type wraps the JSON object that it stands for, so unknown fields and unknown kinds survive
//! a round trip. Reading one checks only the fields without which it has no meaning. Reach any
//! other field with `get`, and set one with `with`.
//!
//! ```
//! use mcp_testkit_core::model::Tool;
//! use serde_json::json;
//!
//! let tool = Tool::new("search")
//!     .with_description("Finds pages")
//!     .with("x-team", json!("docs"));
//! assert_eq!(tool.description(), Some("Finds pages"));
//! assert_eq!(tool.get("x-team"), Some(&json!("docs")));
//! ```

#[macro_use]
mod object;

mod completion;
mod content;
mod icon;
mod mirrored;
mod notification;
mod page;
mod peer;
mod prompt;
mod question;
mod resource;
mod task;
mod tool;
mod tool_use;
mod typed;
mod url_elicitation;

pub use completion::{CompleteParams, CompleteResult};
pub use content::Content;
pub use icon::Icon;
#[doc(hidden)]
pub use mirrored::MirroredParam;
pub use notification::{Change, LogLevel, LogMessage, Progress};
pub use page::{Listed, Page};
pub use peer::{Capabilities, Implementation};
pub use prompt::{GetPromptResult, Prompt, PromptArgument, PromptMessage};
pub use question::{Answer, Question, QuestionKind};
pub use resource::{ReadResourceResult, Resource, ResourceContents, ResourceTemplate};
pub use task::{Task, TaskStatus, TaskSupport};
pub use tool::{CallToolResult, Tool};
