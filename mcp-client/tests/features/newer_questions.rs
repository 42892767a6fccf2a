//! Elicitation by URL, sampling with tools, changing roots, withdrawn questions and extensions.

use mcp_testkit_client::{
    Answers, Client, Revision, RpcError, method,
    model::{Answer, Content, Question},
};
use mcp_testkit_listener::{Listener, Mock, Reply, matchers, responders::from_fn};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use crate::features::clients;

const URL: &str = "https://example.com/connect";

fn serving(mock: Mock) -> Listener {
    Listener::builder().strict().mount(mock).start().unwrap()
}

#[tokio::test]
async fn the_user_is_sent_to_a_url_and_hears_of_its_completion() {
    let reply = Reply::text("in").after_asking("login", Question::elicit_url("Sign in", URL));
    let server = serving(Mock::tool("t").respond(reply.after_completing_elicitation(URL)));
    let builder = Client::builder()
        .strict()
        .handler(Answers::new().url_elicitation(Answer::consent()));
    for client in clients(&server, builder).await {
        let mut completed = client.completed_elicitations();
        assert_eq!(client.call_tool("t", ()).await.unwrap().text(), "in");
        if !client.revision().is_stateless() {
            let id = completed.recv().await.unwrap();
            assert!(client.journal().to_json_lines().matches(&id).count() >= 2);
        }
    }
    assert_eq!(server.complete_elicitation(URL), 0);
}

#[tokio::test]
async fn an_error_names_the_urls_and_only_its_own_client_hears_of_them() {
    let error = RpcError::url_elicitation_required([Question::elicit_url("Sign in", URL)]);
    let server = serving(Mock::tool("t").respond(Reply::error(error)));
    let builder = Client::builder()
        .strict()
        .handler(Answers::new().url_elicitation(Answer::consent()));
    for client in &clients(&server, builder).await[..3] {
        let mut completed = client.completed_elicitations();
        let questions = client.call_tool("t", ()).await.unwrap_err().elicitations();
        assert_eq!(questions[0].url(), Some(URL));
        assert_eq!(server.complete_elicitation(URL), 1);
        assert_eq!(
            Some(&*completed.recv().await.unwrap()),
            questions[0].elicitation_id()
        );
    }
}

#[tokio::test]
async fn a_model_uses_a_tool_and_then_answers() {
    let converse = from_fn(|call| {
        let question = Question::sample("Warm?", 10)
            .with_tool("weather")
            .with_tool_choice("auto");
        let Some(first) = call.answer("first") else {
            return Ok(Reply::ask("first", question));
        };
        let uses = first.tool_uses();
        let results = uses
            .iter()
            .map(|it| it.tool_result([Content::text("18 °C")]));
        let question = question
            .with_turn("assistant", uses.clone())
            .with_turn("user", results);
        Ok(match call.answer("second") {
            None => Reply::ask("second", question),
            Some(second) => Reply::text(format!(
                "{} {}",
                uses[0].as_tool_use().unwrap().1,
                second.text()
            )),
        })
    });
    let server = serving(Mock::tool("t").respond(converse));
    let answers = Answers::new()
        .tool_use("weather", json!({ "at": 1 }))
        .sampling("Yes");
    for client in clients(&server, Client::builder().strict().handler(answers)).await {
        assert_eq!(
            client.call_tool("t", ()).await.unwrap().text(),
            r#"{"at":1} Yes"#
        );
    }
}

#[tokio::test]
async fn roots_change_and_a_session_is_told() {
    let server = serving(Mock::tool("t").respond(from_fn(|call| {
        Ok(match call.answer("roots") {
            None => Reply::ask("roots", Question::roots()),
            Some(roots) => Reply::text(roots.root_uris().join(" ")),
        })
    })));
    let told = server.mount(Mock::method(method::ROOTS_CHANGED).expect(3));
    for client in clients(&server, Client::builder().strict().roots(["file:///a"])).await {
        assert_eq!(client.call_tool("t", ()).await.unwrap().text(), "file:///a");
        client.set_roots(["file:///b"]).await.unwrap();
        assert_eq!(client.call_tool("t", ()).await.unwrap().text(), "file:///b");
    }
    assert_eq!(told.call_count(), 3);
    let rootless = Client::connect(server.url()).await.unwrap();
    assert!(rootless.set_roots(["file:///b"]).await.is_err());
}

#[tokio::test]
async fn a_handler_is_dropped_when_the_server_withdraws_its_question() {
    let reply = Reply::text("").after_asking("q", Question::elicit_text("Who?", "name"));
    let server = serving(Mock::tool("t").respond(reply));
    let (asked, mut dialogs) = mpsc::unbounded_channel();
    let handler = move |_| {
        let (open, closed) = oneshot::channel::<()>();
        asked.send(closed).unwrap();
        async move {
            let _open = open;
            std::future::pending().await
        }
    };
    for client in clients(&server, Client::builder().strict().handler(handler)).await {
        let closed = tokio::select! {
            called = client.call_tool("t", ()) => panic!("{called:?}"),
            closed = dialogs.recv() => closed.unwrap(),
        };
        closed.await.unwrap_err();
        client.ping().await.unwrap();
    }
}

#[tokio::test]
async fn both_sides_declare_and_read_an_extension_in_every_revision() {
    const UI: &str = "io.modelcontextprotocol/ui";
    let settings = json!({ "mimeTypes": ["text/html;profile=mcp-app"] });
    let echo = from_fn(|call| {
        Ok(Reply::result(
            json!({ "ui": call.client_capabilities().extension(UI) }),
        ))
    });
    let builder = Listener::builder()
        .strict()
        .extension(UI, json!({ "n": 1 }));
    let server = builder
        .mount(Mock::method("ui/settings").respond(echo))
        .start()
        .unwrap();
    for &revision in Revision::ALL {
        let builder = Client::builder()
            .strict()
            .revision(revision)
            .extension(UI, settings.clone());
        let client = builder.connect(server.url()).await.unwrap();
        let declared = client.server_capabilities();
        assert_eq!(
            (declared.extensions(), &declared.extension(UI).unwrap()["n"]),
            (vec![UI], &json!(1))
        );
        let echoed = client.request("ui/settings", json!({})).await.unwrap();
        assert_eq!(echoed.get("ui"), Some(settings.clone().into()));
    }
    assert_eq!(server.calls(matchers::method("ui/settings")).len(), 5);
}
