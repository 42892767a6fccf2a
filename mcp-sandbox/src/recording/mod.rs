//! Records a real server into a mocks file, and replays it offline. A [`Proxy`] puts mocks in
//! front of a real server, and writes no file.
//!
//! ```
//! use mcp_testkit_sandbox::{client::Client, recording::Recording};
//! use serde_json::json;
//! # use mcp_testkit_sandbox::{fixtures, listener::Listener};
//!
//! # #[tokio::main] async fn main() {
//! # let real = Listener::builder().mount(fixtures::tools()).start().unwrap();
//! # let folder = tempfile::tempdir().unwrap();
//! # let (url, file) = (real.url(), folder.path().join("sum.json"));
//! // The first run goes to the real server; later ones never connect to it.
//! let server = Recording::record_once(&file, url).await.unwrap();
//!
//! let client = Client::connect(server.url()).await.unwrap(); // stands for the code under test
//! let sum = client.call_tool("sum", json!({ "numbers": [1, 2] })).await.unwrap();
//! assert_eq!(sum.text(), "3");
//! # }
//! ```

mod builder;
mod calls;
pub(crate) mod capabilities;
mod definitions;
pub(crate) mod disk;
mod document;
mod forward;
mod forwarder;
mod handle;
mod layout;
pub(crate) mod list_kind;
pub(crate) mod order;
mod proxy;
pub(crate) mod replies;
pub(crate) mod request;
mod saver;
pub(crate) mod secrets;
mod transcript;
pub(crate) mod upstream;
mod warnings;

pub use builder::RecordingBuilder;
pub use handle::Recording;
pub use proxy::{Proxy, ProxyBuilder};
