//! Compiles and runs every Rust snippet of the README and the manual as a doctest.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../README.md",
    core_readme: "../mcp-core/README.md",
    client_readme: "../mcp-client/README.md",
    listener_readme: "../mcp-listener/README.md",
    sandbox_readme: "../mcp-sandbox/README.md",
    check: "../docs/check.md",
    check_client: "../docs/check-client.md",
    client: "../docs/client.md",
    control: "../docs/control.md",
    oauth: "../docs/oauth.md",
    sandbox: "../docs/sandbox.md",
    scenarios: "../docs/scenarios.md",
    tasks: "../docs/tasks.md",
    recording: "../docs/recording.md",
    embedding: "../docs/embedding.md",
    faults: "../docs/faults.md",
    mocking: "../docs/mocking.md",
    load: "../docs/load.md",
    rules: "../docs/rules.md",
    limits: "../docs/limits.md",
    security: "../docs/security.md",
}
