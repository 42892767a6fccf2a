//! Answering a server's questions, in both eras.

use mcp_testkit_client::{
    Answers, Client, Error, RpcError,
    model::{Answer, Question},
};
use mcp_testkit_listener::{Listener, Mock, Reply, responders::from_fn};
use serde_json::json;

use crate::features::clients;

/// Its tool asks the question, and gives back the answer.
fn asking(question: Question) -> Listener {
    let responder = from_fn(move |call| {
        Ok(call
            .answer("q")
            .map_or_else(|| Reply::ask("q", question.clone()), Reply::structured))
    });
    Listener::builder()
        .mount(Mock::tool("ask").respond(responder))
        .start()
        .unwrap()
}

async fn answer_of(client: &Client) -> Answer {
    serde_json::from_value(
        client
            .call_tool("ask", ())
            .await
            .unwrap()
            .structured()
            .unwrap()
            .clone(),
    )
    .unwrap()
}

#[tokio::test]
async fn sampling_and_roots_are_answered() {
    let builder =
        Client::builder().handler(Answers::new().sampling("Hello").roots(["file:///project"]));
    let sampling = asking(Question::sample("Greet", 5));
    let roots = asking(Question::roots());
    for client in clients(&sampling, builder.clone()).await {
        assert_eq!(answer_of(&client).await.text(), "Hello");
    }
    for client in clients(&roots, builder).await {
        assert_eq!(answer_of(&client).await.root_uris(), ["file:///project"]);
        client.journal().assert_conformant();
    }
}

#[tokio::test]
async fn an_accepted_form_gets_its_defaults_and_a_clone_can_answer_otherwise() {
    let fields = json!({
        "name": { "type": "string", "default": "Bob" },
        "age": { "type": "integer", "default": 30 },
    });
    let server = asking(Question::elicit(
        "Who?",
        json!({ "type": "object", "properties": fields }),
    ));
    let answers = Answers::new().elicitation(Answer::accept(json!({ "name": "Ada" })));
    for client in clients(&server, Client::builder().handler(answers)).await {
        let declining = client.with_handler(Answers::new().elicitation(Answer::decline()));
        assert_eq!(answer_of(&declining).await, Answer::decline());
        assert_eq!(
            answer_of(&client).await.content(),
            &json!({ "name": "Ada", "age": 30 })
        );
    }
}

#[tokio::test]
async fn a_handler_that_fails_or_panics_fails_the_call_with_the_cause() {
    async fn failing(_: Question) -> Result<Answer, RpcError> {
        Err(RpcError::internal("nobody is there"))
    }
    async fn panicking(_: Question) -> Result<Answer, RpcError> {
        panic!("on purpose")
    }
    let server = asking(Question::elicit_text("Who?", "name"));
    for (builder, cause) in [
        (Client::builder().handler(failing), "nobody is there"),
        (Client::builder().handler(panicking), "panicked"),
    ] {
        for client in clients(&server, builder).await {
            let error = client.call_tool("ask", ()).await.unwrap_err();
            assert!(error.to_string().contains(cause), "{client:?}: {error}");
            client.ping().await.unwrap();
            assert_eq!(client.verify().is_err(), cause == "panicked");
        }
    }
}

#[tokio::test]
async fn a_question_with_no_handler_fails_the_call() {
    let server = asking(Question::roots());
    for client in clients(&server, Client::builder()).await {
        assert!(!matches!(
            client.call_tool("ask", ()).await.unwrap_err(),
            Error::Timeout(_)
        ));
    }
}
