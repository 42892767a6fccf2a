//! Recording, replay and drift, through the library.

mod drift;
mod drift_schemas;
mod drift_soundness;
mod file;
mod passing_through;
mod proxy;
mod replay;
mod secrets;
mod sharing;
mod tasks;

use std::path::PathBuf;

use mcp_testkit_client::Client;
use mcp_testkit_listener::{Fixture, Listener};
use serde_json::Value;
use tempfile::TempDir;

/// A real server, and the place for its recording.
struct RecordingSetup {
    real: Listener,
    file: PathBuf,
    folder: TempDir,
}

impl RecordingSetup {
    fn new(mocks: impl Into<Fixture>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            real: serve(mocks),
            file: folder.path().join("recordings/server.json"),
            folder,
        }
    }

    fn text(&self) -> String {
        std::fs::read_to_string(&self.file).unwrap()
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    fn write(&self, text: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.folder.path().join("recordings")).unwrap();
        std::fs::write(&self.file, text).unwrap();
    }
}

fn serve(mocks: impl Into<Fixture>) -> Listener {
    Listener::builder()
        .mount(mocks)
        .verify_on_drop(false)
        .start()
        .unwrap()
}

async fn call(server: &Listener, tool: &str, arguments: Value) -> String {
    let client = Client::connect(server.url()).await.unwrap();
    client
        .call_tool(tool, arguments)
        .await
        .map_or_else(|error| error.to_string(), |result| result.text())
}
