//! The limits on the files that a user writes.

use std::fs::File;

use mcp_testkit_client::{FileError, ServerList};
use mcp_testkit_listener::MocksFile;
use serde_json::json;

use crate::support::{MIB, assert_says};

#[test]
fn a_file_may_have_256_mib() {
    assert_eq!(mcp_testkit_core::json::Node::MAX_BYTES, 256 * MIB);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("large.json");
    // The file is sparse, and so takes no room on the disk.
    let file = File::create(&path).unwrap();
    file.set_len(256 * MIB as u64 + 1).unwrap();

    let assert_too_large = |error: FileError| assert_says(error, "the limit of 256 MiB");
    assert_too_large(MocksFile::load(&path).unwrap_err());
    assert_too_large(ServerList::load(&path).unwrap_err());
    #[cfg(feature = "scenario")]
    {
        use mcp_testkit_client::scenario::Scenario;

        assert_too_large(Scenario::load(&path).unwrap_err());
        let test = json!({ "name": "rows", "rows": path, "steps": { "tool": "work" } });
        let scenario = json!({ "tests": test }).to_string();
        assert_too_large(Scenario::parse("scenario.json", &scenario).unwrap_err());
    }
}

#[test]
fn a_file_may_nest_128_levels() {
    for (levels, is_too_deep) in [(128, false), (129, true)] {
        let text = "[".repeat(levels) + &"]".repeat(levels);
        // A list is no such file, so each reader has some complaint.
        let errors = [
            MocksFile::parse("mocks.json", &text).unwrap_err(),
            ServerList::parse("mcp.json", &text).unwrap_err(),
            #[cfg(feature = "scenario")]
            mcp_testkit_client::scenario::Scenario::parse("scenario.json", &text).unwrap_err(),
        ];
        for error in errors.map(|error| error.to_string()) {
            assert_eq!(
                error.contains("limit of 128 levels"),
                is_too_deep,
                "{error}"
            );
        }
    }
}

#[cfg(feature = "yaml")]
#[test]
fn the_aliases_of_a_yaml_file_may_copy_32_mib() {
    use mcp_testkit_client::json::Node;

    let copying = |mebibytes: usize| {
        let aliases = "- *text\n".repeat(16 * mebibytes);
        let text = format!("- &text {}\n{aliases}", "a".repeat(MIB / 16));
        Node::parse("copies.yaml", &text).map(drop)
    };
    copying(31).unwrap();
    assert_says(copying(32).unwrap_err(), "the limit of 32 MiB");
}

#[test]
fn the_oversized_fault_of_a_file_may_have_1_gib() {
    let oversized = |bytes: usize| {
        let mock = json!({ "tool": "work", "reply": { "fault": { "oversized": bytes } } });
        let file = json!({ "version": 1, "mocks": [mock] });
        MocksFile::parse("mocks.json", &file.to_string())
    };
    oversized(1_024 * MIB).unwrap();
    assert_says(oversized(1_024 * MIB + 1).unwrap_err(), "at most 1 GiB");
}
