//! The mocks that requests have given to one server, within its bounds.

use mcp_testkit_core::json::Node;
use mcp_testkit_listener::{
    Endpoint, Fixture, MocksFile, Mounted, MountedMock, VerifyError,
    http::{StatusCode, header, request::Parts},
};
use serde_json::{Value, json};

use super::refused::Refused;

const MAX_MOCKS: usize = 10_000;
/// The most that the files of one server may hold together. A small one counts as the least.
const MAX_FILE_BYTES: usize = 16 << 20;
const MIN_FILE_BYTES: usize = 1024;

/// The `server` options that only describe it. A recording has them, and can still be added.
const DESCRIBING_OPTIONS: [&str; 4] = ["info", "instructions", "capabilities", "extensions"];

/// The body of a request as JSON with comments, or as YAML if its content type says so.
pub(super) fn read_body(request: &Parts, body: &[u8]) -> Result<Node, Refused> {
    let text =
        std::str::from_utf8(body).map_err(|_| Refused::bad_request("the body is not UTF-8"))?;
    let content_type = request.headers.get(header::CONTENT_TYPE);
    let is_yaml = content_type.is_some_and(|it| it.to_str().is_ok_and(|it| it.contains("yaml")));
    Ok(Node::parse(
        if is_yaml { "body.yaml" } else { "body" },
        text,
    )?)
}

/// Refuses the options of a file that is added to a running server, since they would have no effect.
pub(super) fn refuse_server_options(file: &Node) -> Result<(), Refused> {
    let Some(server) = file.get("server") else {
        return Ok(());
    };
    match server
        .members()?
        .find(|(key, _)| !DESCRIBING_OPTIONS.contains(key))
    {
        Some((_, option)) => Err(option
            .error("can be set only when the server is made")
            .into()),
        None => Ok(()),
    }
}

/// The files that one server holds, each with its size.
#[derive(Default)]
pub(super) struct Files(Vec<(Mounted, usize)>);

impl Files {
    /// Mounts a file of this size, and gives its mocks.
    pub(super) fn add(
        &mut self,
        endpoint: &Endpoint,
        file: MocksFile,
        bytes: usize,
    ) -> Result<Vec<MountedMock>, Refused> {
        let full = |what| {
            let message = format!("a server holds at most {what}; remove some, or reset it");
            Refused::new(StatusCode::PAYLOAD_TOO_LARGE, message)
        };
        let (fixture, bytes) = (Fixture::from(file), bytes.max(MIN_FILE_BYTES));
        if endpoint.mocks().len() + fixture.mock_count() > MAX_MOCKS {
            return Err(full(format!("{MAX_MOCKS} mocks")));
        }
        if self.0.iter().map(|(_, held)| held).sum::<usize>() + bytes > MAX_FILE_BYTES {
            return Err(full(format!("{} MiB of mocks files", MAX_FILE_BYTES >> 20)));
        }
        let mounted = endpoint.mount(fixture);
        let mocks = mounted.mocks();
        self.0.push((mounted, bytes));
        Ok(mocks)
    }

    /// Takes away the mock of this id or name, and checks its count. A file goes with its last mock.
    pub(super) fn remove(
        &mut self,
        endpoint: &Endpoint,
        wanted: &str,
    ) -> Result<Result<(), VerifyError>, Refused> {
        let mut mocks = endpoint.mocks();
        if mocks.iter().any(|mock| mock.id() == wanted) {
            mocks.retain(|mock| mock.id() == wanted);
        } else {
            mocks.retain(|mock| mock.name() == Some(wanted));
        }
        let mock = match &mocks[..] {
            [mock] => mock,
            [] => return Err(Refused::not_found("no mock has this id or name")),
            _ => {
                return Err(Refused::bad_request(
                    "several mocks have this name; give an id",
                ));
            }
        };
        let is_last_of =
            |mounted: &Mounted| matches!(&mounted.mocks()[..], [it] if it.id() == mock.id());
        let emptied = self.0.iter().position(|(mounted, _)| is_last_of(mounted));
        let verified = mock.unmount();
        if let Some(index) = emptied {
            // With no mock left, it expects nothing.
            _ = self.0.remove(index).0.unmount();
        }
        Ok(verified)
    }
}

pub(super) fn describe(mocks: &[MountedMock]) -> Value {
    let describe_one = |mock: &MountedMock| {
        json!({
            "id": mock.id(),
            "name": mock.name(),
            "description": mock.to_string(),
            "calls": mock.call_count(),
        })
    };
    mocks.iter().map(describe_one).collect()
}
