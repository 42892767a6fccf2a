//! What a plugin can do that the built-in parts do, and what happens when one panics.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
};

use mcp_testkit_client::{
    Answers, Bytes, Client, Error, Handler, RpcError,
    actions::{Action, Actions, Context, Sample, Values},
    async_trait,
    http::HeaderMap,
    journal::Event,
    model::{Answer, Question},
    transport::{Incoming, Transport},
};
use mcp_testkit_listener::{Fault, Listener, Mock, Reply};
use serde_json::json;

use super::clients;

fn asking_server() -> Listener {
    let reply = Reply::text("done").after_asking("q", Question::elicit_text("Sure?", "a"));
    Listener::builder()
        .mount(Mock::tool("ask").respond(reply))
        .start()
        .unwrap()
}

fn panic_of_dropping(client: Client) -> Option<String> {
    let panic = catch_unwind(AssertUnwindSafe(|| drop(client))).err()?;
    Some(*panic.downcast().unwrap())
}

#[tokio::test]
async fn a_handler_s_panic_fails_the_test_in_both_eras() {
    let server = asking_server();
    let handler = |question: Question| async move {
        assert!(question.method().is_empty(), "the wrong form");
        Ok(Answer::decline())
    };
    for client in clients(&server, Client::builder().handler(handler)).await {
        _ = client.call_tool("ask", ()).await;
        let panic = panic_of_dropping(client).unwrap();
        assert!(
            panic.starts_with("the client's handler panicked: the wrong form"),
            "{panic}"
        );
    }
}

#[tokio::test]
async fn an_observer_s_panic_is_reported_once_unless_the_host_opts_out() {
    let server = asking_server();
    let builder = Client::builder().observer(|_: &Event<'_>| panic!("off by one"));

    let client = builder.connect(server.url()).await.unwrap();
    assert!(
        panic_of_dropping(client)
            .unwrap()
            .contains("an observer panicked: off by one")
    );
    let client = builder.connect(server.url()).await.unwrap();
    client.close().await;
    assert!(
        client
            .verify()
            .unwrap_err()
            .message()
            .contains("off by one")
    );
    assert_eq!(panic_of_dropping(client), None);
    let client = builder
        .verify_on_drop(false)
        .connect(server.url())
        .await
        .unwrap();
    assert_eq!(panic_of_dropping(client), None);
}

#[tokio::test]
async fn a_boxed_handler_keeps_its_own_capabilities() {
    let handler: Box<dyn Handler> = Box::new(Answers::new().roots(["file:///"]));
    let capabilities = Arc::new(handler).capabilities();
    assert!(capabilities.has("roots") && !capabilities.has("sampling"));
}

/// Notes what goes out, and changes a word in what comes back.
struct Tap {
    inner: Box<dyn Transport>,
    sent: Arc<Mutex<Vec<Bytes>>>,
}

fn edited(incoming: Incoming) -> Incoming {
    incoming.map_messages(|message| {
        String::from_utf8_lossy(&message)
            .replace("done", "tapped")
            .into()
    })
}

#[async_trait]
impl Transport for Tap {
    fn inner(&self) -> Option<&dyn Transport> {
        Some(&*self.inner)
    }

    async fn exchange(&self, message: Bytes, headers: &HeaderMap) -> Result<Incoming, Error> {
        self.sent.lock().unwrap().push(message.clone());
        self.inner.exchange(message, headers).await.map(edited)
    }

    async fn listen(&self, headers: &HeaderMap) -> Result<Option<Incoming>, Error> {
        Ok(self.inner.listen(headers).await?.map(edited))
    }
}

#[tokio::test]
async fn a_transport_wraps_each_built_in_one() {
    let server = asking_server();
    let sent = Arc::<Mutex<Vec<Bytes>>>::default();
    let shared = sent.clone();
    let builder = Client::builder()
        .handler(Answers::new().elicitation(Answer::decline()))
        .wrap_transport(move |inner| Tap {
            inner,
            sent: shared.clone(),
        });

    for client in clients(&server, builder).await {
        sent.lock().unwrap().clear();
        assert_eq!(client.call_tool("ask", ()).await.unwrap().text(), "tapped");
        let sent = String::from_utf8(sent.lock().unwrap().concat()).unwrap();
        assert!(sent.contains("tools/call") && sent.contains("decline"));
    }
}

#[tokio::test]
async fn a_wrapper_that_forgets_its_inner_transport_is_told_so() {
    struct Forgetful(Box<dyn Transport>);

    #[async_trait]
    impl Transport for Forgetful {
        async fn exchange(&self, message: Bytes, headers: &HeaderMap) -> Result<Incoming, Error> {
            self.0.exchange(message, headers).await
        }
    }

    let server = asking_server();
    let builder = Client::builder().wrap_transport(Forgetful);
    let error = builder.connect_stream(server.connect()).await.unwrap_err();
    assert!(
        error.message().ends_with("implement its `inner`"),
        "{error}"
    );
}

struct LogIn(String);

#[async_trait]
impl Action for LogIn {
    fn name(&self) -> &str {
        "LOG_IN"
    }

    async fn run(&self, context: &mut Context, _: &Values) -> Result<Sample, Error> {
        let builder = context.builder().header("x-mine", "2");
        let client = context.connect_with(builder, &self.0).await?;
        let text = client.call_tool("t", ()).await?.text();
        text.parse::<u8>().map_err(Error::other)?;
        Ok(Sample::success(text))
    }
}

#[tokio::test]
async fn a_host_s_action_connects_with_the_host_s_options_and_fails_in_its_own_way() {
    use mcp_testkit_listener::{Matcher, matchers::header};

    let server = Listener::start().unwrap();
    let mock = Mock::tool("t").when(header("x-host", "1").and(header("x-mine", "2")));
    server.mount(mock.respond(Reply::text("1")).then(Reply::text("many")));
    let action: Box<dyn Action> = Box::new(LogIn(server.url()));
    let actions = Actions::new().with(action);
    let mut context = Context::from_builder(Client::builder().header("x-host", "1"));
    let none: [(&str, &str); 0] = [];

    assert!(actions.run("LOG_IN", &mut context, none).await.is_success());
    let first = context.client().unwrap().clone();
    let sample = actions.run("LOG_IN", &mut context, none).await;
    assert!(first.is_closed());
    assert_eq!(sample.status(), Sample::ACTION_ERROR);
    assert_eq!(sample.content(), "invalid digit found in string");
}

#[tokio::test]
async fn an_error_gives_its_parts_and_no_secret() {
    let server = Listener::start().unwrap();
    let refusal = RpcError::new(7, "no").with_data(json!([1]));
    let replies = Mock::tool("t")
        .respond(Reply::error(refusal))
        .then(Reply::tool_error("busy"))
        .then(Fault::status(503))
        .then(Reply::structured(json!({ "password": "correct-horse-1" })));
    server.mount(replies);
    let client = Client::connect(server.url()).await.unwrap();
    #[derive(serde::Deserialize, Debug)]
    struct Account {
        #[serde(rename = "password")]
        _number: u8,
    }
    let next = async || client.call_tool_as::<Account>("t", ()).await.unwrap_err();

    let error = next().await;
    assert_eq!((error.code(), error.message().as_str()), (Some(7), "no"));
    assert_eq!(error.data().unwrap().as_str(), "[1]");
    let error = next().await;
    assert!(error.is_tool_error() && error.message() == "busy" && error.code().is_none());
    assert_eq!(next().await.status().unwrap(), 503);
    let shown = format!("{:?}", next().await);
    assert!(
        shown.contains("Account") && !shown.contains("horse"),
        "{shown}"
    );
}

#[tokio::test]
#[should_panic(expected = "an observer panicked: off by one")]
async fn an_observer_s_panic_fails_the_test_even_if_connecting_fails() {
    let server = Listener::start().unwrap();
    let builder = Client::builder().observer(|_: &Event<'_>| panic!("off by one"));
    _ = builder
        .connect(format!("{}/nowhere", server.base_url()))
        .await;
}
