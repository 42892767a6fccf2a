//! What to connect to: a URL, a command, or an entry of a server list.

mod command;
mod env_file;
mod in_process;
mod keeper;
mod placeholders;
mod platform;
mod server;
mod server_entry;
mod server_list;
mod toml_file;
mod urls;

pub use command::Command;
pub(crate) use in_process::Starter;
pub(crate) use server::Place;
pub use server::Target;
#[cfg(feature = "scenario")]
pub(crate) use server_entry::scenario_target;
pub use server_list::ServerList;
pub(crate) use urls::{parse_url, show_url};
