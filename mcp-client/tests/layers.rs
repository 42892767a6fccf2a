//! Each module imports only those before it in its list.

#[path = "../../mcp-core/tests/core/layer_order.rs"]
mod layer_order;

use layer_order::assert_layers;

#[test]
fn the_crate_is_layered() {
    let layers = [
        "error",
        "time_limit",
        "form",
        "target",
        "net",
        "transport",
        "hooks",
        "oauth",
        "protocol",
        "client",
        "blocking",
        "harness",
        "steps",
        "actions",
        "check",
        "scenario",
        "load",
    ];
    assert_layers("", &layers);
}

#[test]
fn the_protocol_is_layered() {
    let layers = [
        // Plain data, and functions with no effects.
        "sink",
        "call_options",
        "progress",
        "salvage",
        "http_response",
        "resumption",
        "destination",
        // The parts of a connection.
        "background",
        "wire",
        "authorizer",
        "session",
        "current_session",
        "pending",
        "calls",
        "raw_calls",
        "open_questions",
        "followed_tasks",
        "task_questions",
        "subscribers",
        "tool_schemas",
        "tools",
        "judge",
        "connection",
        // Taking in what the server sends, and answering it.
        "outgoing",
        "questions",
        "server_requests",
        "inbox",
        "listen",
        "response_stream",
        // One exchange.
        "encode",
        "cancellation",
        "exchange",
        // Connecting.
        "handshake",
        "probe",
        "negotiate",
        "connect",
        // What the client's methods call.
        "call",
        "lists",
        "tool_calls",
        "running_task",
        "requests",
        "subscriptions",
        "raw",
        // The bridge, which has no connection.
        "relay",
        "bridge",
    ];
    assert_layers("protocol", &layers);
}

#[test]
fn actions_and_steps_import_only_downwards() {
    let actions = [
        "context",
        "sample",
        "parameters",
        "action",
        "builtin",
        "registry",
        "path_step",
        "path",
    ];
    assert_layers("actions", &actions);
    assert_layers("steps", &["fields", "step", "connections"]);
}

#[test]
fn the_load_runner_imports_only_downwards() {
    let layers = [
        "measurement",
        "report",
        "table",
        "chart",
        "step_chart",
        "html",
        "junit",
        "error_groups",
        "threshold",
        "shortfalls",
        "cpu",
        "statistics",
        "timeline",
        "recorder",
        "user",
        "workload",
        "virtual_user",
        "pacing",
        "pool",
        "collector",
        "run",
        "locust",
    ];
    assert_layers("load", &layers);
    assert_layers("load::locust", &["master", "stats", "session"]);
}

#[test]
fn the_checker_imports_only_downwards() {
    let layers = [
        // Inputs, and what came of them.
        "rules",
        "inputs",
        "request",
        "trial",
        "causes",
        // What a host can implement for each call, and the built-in ones.
        "call_check",
        "value_source",
        "stack_traces",
        "symptoms",
        "memory",
        // Sending requests, and making findings of their symptoms.
        "ledger",
        "reproduce",
        "link",
        "server",
        "replay",
        "chains",
        "investigation",
        // The tools' calls.
        "good_calls",
        "tool_run",
        "calls",
        // The checks that run once.
        "server_check",
        "definitions",
        "probes",
        // A whole run.
        "options",
        "opening",
        "settings",
        "report",
        "saving",
        "run",
        "builder",
        "action",
    ];
    assert_layers("check", &layers);
}

#[test]
fn scenarios_import_only_downwards() {
    let layers = [
        "location", "values", "expect", "plan", "read", "report", "junit", "run", "runnable",
        "for_load", "builder",
    ];
    assert_layers("scenario", &layers);
    assert_layers(
        "scenario::values",
        &["numbers", "cells", "scope", "template"],
    );
    let expect = [
        "matcher",
        "miss",
        "response",
        "query_syntax",
        "query",
        "comparing",
        "conditions",
        "events",
        "expectation",
    ];
    assert_layers("scenario::expect", &expect);
    let read = [
        "documents",
        "folders",
        "survey",
        "reader",
        "variables",
        "matchers",
        "expectations",
        "steps",
        "csv_file",
        "rows",
        "plans",
    ];
    assert_layers("scenario::read", &read);
    let run = [
        "answerer",
        "servers",
        "session",
        "attempt",
        "calls",
        "judging",
        "explain",
        "steps",
        "outcome",
        "round",
        "suite",
        "under_load",
    ];
    assert_layers("scenario::run", &run);
}

#[test]
fn oauth_imports_only_downwards() {
    let layers = [
        "assertion",
        "requester",
        "challenge",
        "discovery",
        "registration",
        "tokens",
        "user_agent",
        "token_endpoint",
        "grants",
        "credentials",
    ];
    assert_layers("oauth", &layers);
}

#[test]
fn the_network_and_targets_import_only_downwards() {
    assert_layers(
        "net",
        &[
            "address",
            "connector",
            "stream",
            "tls",
            "proxies",
            "dialer",
            "pool",
            "requests",
        ],
    );
    let target = [
        "urls",
        "platform",
        "command",
        "in_process",
        "server",
        "keeper",
        "env_file",
        "toml_file",
        "placeholders",
        "server_entry",
        "server_list",
    ];
    assert_layers("target", &target);
}
