//! A scenario is refused with a printable message that names it, or is read and can be checked.
#![no_main]

use mcp_testkit_client::scenario::Scenario;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A scenario reads the files that it names, and must not leave its folder, which does not exist.
    // An escape can spell any key or path.
    let names_files = ["include", "rows", "File", "file"]
        .iter()
        .any(|key| text.contains(key));
    if text.contains('\\') || (names_files && text.contains(['/', '~', '$'])) {
        return;
    }
    for name in ["nowhere/suite.yaml", "nowhere/suite.json"] {
        let message = match Scenario::parse(name, text) {
            Ok(scenario) => match scenario.check() {
                Ok(()) => continue,
                Err(error) => error.to_string(),
            },
            Err(error) => {
                assert!(error.to_string().starts_with("nowhere"), "{error}");
                error.to_string()
            }
        };
        assert!(
            !message.contains(|it: char| it.is_control() && it != '\n'),
            "{message:?}"
        );
    }
});
