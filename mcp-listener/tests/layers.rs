//! The order of the modules, bottom first. Each may use only those before it.

#[path = "../../mcp-core/tests/core/layer_order.rs"]
mod layer_order;

use layer_order::assert_layers;

#[test]
fn the_crate_is_layered() {
    let layers = [
        "shared",
        "reply",
        "output",
        "session",
        "call",
        "matchers",
        "mock",
        "hooks",
        "pipeline",
        "transport",
        "host",
        "file",
        "oauth",
        "sweep",
    ];
    assert_layers("", &layers);
}

#[test]
fn the_pipeline_is_layered() {
    let layers = [
        "judge",
        "render",
        "tamper",
        "url_elicitation",
        "client_request",
        "steps",
        "obstacles",
        "legality",
        "deliver",
        "schemas",
        "capabilities",
        "task_methods",
        "last_listing",
        "builtins",
        "dispatch",
        "interceptor",
        "suspended",
        "questions",
        "engine",
        "offers",
        "task_choice",
        "task_work",
        "run",
        "arrival",
        "handshake",
        "admit",
        "receive",
    ];
    assert_layers("pipeline", &layers);
}

#[test]
fn the_transports_are_layered() {
    let layers = [
        "guard",
        "request",
        "streamable",
        "sse",
        "route",
        "service",
        "server",
        "lines",
    ];
    assert_layers("transport", &layers);
}

#[test]
fn the_sweep_is_layered() {
    let layers = [
        "client", "closure", "catalog", "watch", "plan", "run", "outcome", "repeats", "verdict",
        "table", "report", "schedule", "builder",
    ];
    assert_layers("sweep", &layers);
}
