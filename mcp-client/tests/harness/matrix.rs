//! One test body in every revision and transport.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use mcp_testkit_client::{
    Revision, Target, TransportKind,
    harness::{HttpServer, Matrix},
};
use mcp_testkit_listener::{Listener, Mock, Reply, matchers::revision};

async fn failure<T: std::fmt::Debug>(run: impl Future<Output = T>) -> String {
    let panic = AssertUnwindSafe(run).catch_unwind().await.unwrap_err();
    *panic.downcast().unwrap()
}

#[tokio::test]
async fn every_revision_runs_on_every_transport_that_carries_it() {
    let endpoint = Listener::builder().endpoint();
    let tower = HttpServer::start(endpoint.service("")).unwrap();
    let hyper = HttpServer::start_hyper(endpoint.service("")).unwrap();
    let in_process = Target::in_process(move |stream| {
        let endpoint = endpoint.clone();
        async move { endpoint.serve_stream(stream).await }
    });

    let matrix = Matrix::new(&tower).and(hyper.url_of("sse")).and(in_process);
    let ran = matrix
        .try_run(async |client| Ok(client.ping().await?))
        .await;

    let mut expected = Vec::new();
    for transport in [
        TransportKind::Http,
        TransportKind::Sse,
        TransportKind::Stdio,
    ] {
        let revisions = Revision::ALL.iter().filter(|it| it.runs_on(transport));
        expected.extend(revisions.map(|&revision| (revision, transport)));
    }
    assert_eq!(ran, expected);
}

#[tokio::test]
async fn a_failure_names_its_case_and_the_others_still_run() {
    let server = Listener::start().unwrap();
    let odd = Mock::tool("t").when(revision(Revision::V2025_06_18));
    server.mount(odd.respond(Reply::tool_error("odd")));
    server.mount(Mock::tool("t").respond(Reply::text("")));
    let matrix = Matrix::new(server.url());

    let by_panic = matrix.run(async |client| drop(client.call_tool("t", ()).await.unwrap()));
    let by_error = matrix.try_run(async |client| Ok(client.call_tool("t", ()).await.map(drop)?));
    for message in [failure(by_panic).await, failure(by_error).await] {
        assert!(message.starts_with("1 of "), "{message}");
        assert!(message.contains("\n- 2025-06-18 over http ("), "{message}");
        assert!(message.contains("odd") && message.contains("passed: 2026-07-28 over http"));
    }
}

#[tokio::test]
async fn a_refused_revision_is_left_out_unless_it_is_required() {
    let server = Listener::builder()
        .revisions([Revision::V2025_06_18])
        .start()
        .unwrap();
    let matrix = Matrix::new(server.url());
    assert_eq!(
        matrix.run(async |_| {}).await,
        [(Revision::V2025_06_18, TransportKind::Http)]
    );

    let required = matrix.clone().revisions([Revision::V2025_11_25]);
    assert!(
        failure(required.run(async |_| {}))
            .await
            .contains("cannot connect")
    );
    let impossible = Matrix::new(server.sse_url()).revisions([Revision::V2026_07_28]);
    assert!(
        failure(impossible.run(async |_| {}))
            .await
            .contains("none of the revisions ran")
    );
    let absent = matrix.and(format!("{}/nowhere", server.base_url()));
    assert!(failure(absent.run(async |_| {})).await.contains("404"));
}

#[tokio::test]
async fn an_internal_error_in_one_revision_is_no_refusal() {
    use mcp_testkit_listener::{RpcError, matchers::params_containing};

    let server = Listener::start().unwrap();
    let in_one = params_containing(serde_json::json!({ "protocolVersion": "2025-06-18" }));
    let crash = Reply::error(RpcError::internal("a bug"));
    server.mount(Mock::method("initialize").when(in_one).respond(crash));

    let message = failure(Matrix::new(server.url()).run(async |_| {})).await;
    assert!(
        message.contains("2025-06-18 over http") && message.contains("a bug"),
        "{message}"
    );
}

#[cfg(unix)]
#[tokio::test]
async fn an_older_server_that_exits_on_a_stateless_request_is_not_blamed() {
    let server = crate::processes::sh("probe() { exit 1; }; serve");
    let ran = Matrix::new(server).run(async |_| {}).await;
    assert_eq!(ran, [(Revision::V2025_11_25, TransportKind::Stdio)]);
}
