//! A mocks file is refused with a printable message that names it, or can be mounted and verified.
#![no_main]

use mcp_testkit_listener::{Listener, MocksFile};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for name in ["mocks.json", "mocks.yaml"] {
        match MocksFile::parse(name, text) {
            Ok(file) => _ = file.configure(Listener::builder()).endpoint().verify(),
            Err(error) => {
                let message = error.to_string();
                assert!(message.starts_with(name) && !message.contains(char::is_control));
            }
        }
    }
});
