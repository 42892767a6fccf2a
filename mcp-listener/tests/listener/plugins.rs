//! What a plugin can do that the built-in parts do.

use std::sync::Arc;

use mcp_testkit_client::{Answers, Client};
use mcp_testkit_listener::{
    Authenticator, Call, CallBuilder, Caller, Catalog, Failure, Fault, Interceptor, Listener,
    Matcher, Mock, Next, Observer, Refusal, Reply, Responder, Revision, RpcError, async_trait,
    http::request::Parts,
    journal::Event,
    json::Comparison,
    matchers::{arg, name},
    model::{Answer, CallToolResult, Implementation, Progress, Question, Tool},
    responders::from_fn,
};
use serde_json::json;

use super::{clients, said};

#[tokio::test]
async fn an_interceptor_rewrites_a_call_and_the_journal_keeps_the_original() {
    let rename = |call: Call, next: Next| async move {
        if call.name() != Some("old") {
            return Ok(next.run().await);
        }
        let city = call.argument("town").cloned();
        let call = call
            .with_name("new")?
            .with_arguments(json!({ "city": city }))?;
        Ok(next.run_with(call).await)
    };
    let server = Listener::builder().interceptor(rename).start().unwrap();
    // The question makes it a call of two rounds, each of which is rewritten.
    let echo = from_fn(|call| {
        let reply = Reply::text(call.argument("city").unwrap().to_string());
        Ok(reply.after_asking("q", Question::elicit_text("Sure?", "a")))
    });
    server.mount(Mock::tool("new").when(arg("city", 7)).respond(echo));

    let answers = Answers::new().elicitation(Answer::decline());
    let clients = clients(&server, Client::builder().handler(answers)).await;
    for client in &clients {
        assert_eq!(said(client, "old", json!({ "town": 7 })).await, "7");
    }
    assert_eq!(
        server.calls(name("old").and(arg("town", 7))).len(),
        clients.len()
    );
}

#[tokio::test]
async fn a_retry_meets_the_same_mocks_and_their_questions_are_still_asked() {
    let retry = |_: Call, next: Next| async move {
        let reply = next.clone().run().await;
        Ok(if reply.is_error() {
            next.run().await
        } else {
            reply
        })
    };
    let server = Listener::builder().interceptor(retry).start().unwrap();
    let answers = Answers::new().elicitation(Answer::decline());

    for client in clients(&server, Client::builder().handler(answers)).await {
        let asking = Reply::text("done").after_asking("q", Question::elicit_text("Sure?", "a"));
        let flaky = Mock::tool("t")
            .respond(Reply::tool_error("busy"))
            .then(asking);
        let _guard = server.mount_scoped(flaky.expect(2));
        assert_eq!(said(&client, "t", json!({})).await, "done");
    }
}

#[tokio::test]
async fn an_edited_reply_keeps_its_steps() {
    let mark = |call: Call, next: Next| async move {
        let reply = next.run().await;
        Ok(match reply.result_for::<CallToolResult>(&call) {
            Some(result) if call.name().is_some() => {
                reply.with_answer(Reply::result(result.with("_meta", json!({ "seen": true }))))
            }
            _ => reply,
        })
    };
    let server = Listener::builder().interceptor(mark).start().unwrap();
    let reply = Reply::text("done").after_progress(Progress::new(1.0, None));
    server.mount(Mock::tool("t").respond(reply));

    for client in clients(&server, Client::builder()).await {
        let (watched, mut progress) = client.with_progress();
        let result = watched.call_tool("t", ()).await.unwrap();
        assert_eq!(result.text(), "done");
        assert_eq!(result.get("_meta").unwrap()["seen"], true);
        assert_eq!(progress.drain().len(), 1);
        client.journal().assert_conformant();
    }
}

#[tokio::test]
async fn a_built_call_has_all_that_a_responder_reads() {
    let call = CallBuilder::resource("notes://7")
        .variable("id", "7")
        .revision(Revision::V2025_06_18)
        .header("X-Team", "blue")
        .caller(Caller::new("ada"))
        .client_info(Implementation::new("agent", "1"))
        .answer("sure", Answer::decline())
        .param("_meta", json!({ "progressToken": 1 }))
        .build();

    call.progress(1.0, None).await;
    assert_eq!(
        (call.method(), call.name()),
        ("resources/read", Some("notes://7"))
    );
    assert_eq!(call.variable("id").unwrap(), "7");
    assert_eq!(call.revision(), Revision::V2025_06_18);
    assert_eq!(call.header("x-team"), Some("blue"));
    assert_eq!(call.caller().unwrap().name(), "ada");
    assert_eq!(call.client_info().unwrap().name(), "agent");
    assert_eq!(call.answer("sure").unwrap().action(), Some("decline"));
    let params: serde_json::Value = call.params().unwrap();
    assert_eq!(params["_meta"]["progressToken"], 1);

    let refusal = Reply::error(RpcError::new(7, "no"));
    assert_eq!(refusal.error_for(&call).unwrap().code(), 7);
    for reply in [
        refusal,
        Reply::pass(),
        Reply::text("").with_fault(Fault::hang()),
    ] {
        assert_eq!(reply.result_for::<serde_json::Value>(&call), None);
    }
}

/// Uses each method that has a default, so that a pointer which lost one would show.
struct Everything;

impl Matcher for Everything {
    fn matches(&self, call: &Call) -> bool {
        self.explain(call).is_empty()
    }

    fn explain(&self, call: &Call) -> Vec<String> {
        let differences =
            Comparison::subset().differences(json!({ "n": 1 }), call.raw_arguments().clone());
        differences
            .iter()
            .map(|it| it.describe(call.masker()))
            .collect()
    }
}

#[async_trait]
impl Catalog for Everything {
    async fn tools(&self, _: &Call, _: Vec<Tool>) -> Result<Vec<Tool>, Failure> {
        Ok(vec![Tool::new("listed")])
    }
}

#[tokio::test]
async fn each_trait_works_behind_a_box_and_an_arc() {
    let matcher: Box<dyn Matcher> = Box::new(Everything);
    let responder: Box<dyn Responder + Send + Sync> = Box::new(from_fn(|call| {
        Ok(Reply::text(call.caller().unwrap().name()))
    }));
    let catalog: Box<dyn Catalog> = Box::new(Everything);
    let interceptor: Box<dyn Interceptor> = Box::new(|call: Call, next: Next| async move {
        Ok(match call.name() {
            Some("vetoed") => Reply::tool_error("no"),
            _ => next.run().await,
        })
    });
    let authenticator: Box<dyn Authenticator> =
        Box::new(|_: &Parts| Ok::<_, Refusal>(Caller::new("ada")));
    let (sender, events) = std::sync::mpsc::channel();
    let observer: Box<dyn Observer> = Box::new(move |_: &Event<'_>| _ = sender.send(()));
    let server = Listener::builder()
        .catalog(Arc::new(catalog))
        .interceptor(Arc::new(interceptor))
        .authenticator(Arc::new(authenticator))
        .observer(Arc::new(observer))
        .mount(
            Mock::tool("t")
                .when(Arc::new(matcher))
                .respond(Arc::new(responder)),
        )
        .start()
        .unwrap();
    let client = Client::connect(server.url()).await.unwrap();

    assert_eq!(client.list_tools().await.unwrap()[0].name(), "listed");
    assert!(events.try_recv().is_ok());
    assert_eq!(said(&client, "vetoed", json!({})).await, "failed: no");
    assert_eq!(said(&client, "t", json!({ "n": 1 })).await, "ada");
    assert!(
        said(&client, "t", json!({ "n": 2 }))
            .await
            .contains("/n: expected 1, got 2")
    );
    server.verify().unwrap_err();
}

#[tokio::test]
async fn an_endpoint_mounts_in_axum_on_both_http_transports() {
    let endpoint = Listener::builder()
        .mount(Mock::tool("t").respond(Reply::text("here")))
        .endpoint();
    let app = axum::Router::new().nest_service("/mock", endpoint.service("/mock"));
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap();
    tokio::spawn(axum::serve(socket, app).into_future());

    for path in ["mcp", "sse"] {
        let client = Client::connect(format!("http://{address}/mock/{path}"))
            .await
            .unwrap();
        assert_eq!(said(&client, "t", json!({})).await, "here");
    }
}
