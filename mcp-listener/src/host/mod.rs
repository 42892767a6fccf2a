//! Building, starting and steering a listener.

mod builder;
mod builder_options;
mod endpoint;
mod listener;
mod port;
mod service;
mod settings;
mod thread;
mod verifying;
mod waits;

pub use builder::ListenerBuilder;
pub use endpoint::Endpoint;
pub use listener::Listener;
pub use service::HttpService;
pub use settings::{SettingField, Settings, SettingsError};

/// `text` as a path with a leading slash and no trailing one; empty for the root.
fn normalize_path(text: &str) -> String {
    match text.trim().trim_matches('/') {
        "" => String::new(),
        path => format!("/{path}"),
    }
}
