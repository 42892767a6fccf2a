//! How long the client waits.

use std::time::Duration;

use mcp_testkit_client::{
    Bytes, Client, ClientBuilder, Error, Revision, async_trait,
    http::HeaderMap,
    model::{Change, Question},
    transport::{Incoming, Transport},
};
use mcp_testkit_listener::{Endpoint, Fault, Listener, Mock, Quirk, Reply, responders::from_fn};
use serde_json::{Value, json};

use crate::support::{
    connect, connect_over_http, endpoint_with_tool, in_session, milliseconds, seconds, timed,
};

async fn time_until_timeout<T>(work: impl Future<Output = Result<T, Error>>) -> Duration {
    let (outcome, waited) = timed(work).await;
    let error = outcome.err();
    assert!(matches!(error, Some(Error::Timeout(_))), "{error:?}");
    waited
}

fn endpoint_that_ignores(method: &str) -> Endpoint {
    Listener::builder()
        .mount(Mock::method(method).respond(Fault::hang()))
        .endpoint()
}

#[tokio::test(start_paused = true)]
async fn connecting_may_take_10_seconds_with_the_handshake() {
    let (server, builder) = (endpoint_that_ignores("initialize"), in_session());
    let connecting = builder.connect_stream(server.connect());
    assert_eq!(time_until_timeout(connecting).await, seconds(10));
}

#[tokio::test(start_paused = true)]
async fn a_silent_call_may_take_30_seconds_since_there_is_no_idle_timeout() {
    let server = endpoint_with_tool(Fault::hang());
    let client = connect(Client::builder(), &server).await;
    let call = client.call_tool("work", ());
    assert_eq!(time_until_timeout(call).await, seconds(30));
}

#[tokio::test(start_paused = true)]
async fn the_timeout_covers_all_questions_of_a_call() {
    let server =
        endpoint_with_tool(Reply::ask("roots", Question::roots()).after_delay(seconds(20)));
    let client = connect(Client::builder().roots(["file:///work"]), &server).await;
    let call = client.call_tool("work", ());
    assert_eq!(time_until_timeout(call).await, seconds(30));
}

#[tokio::test(start_paused = true)]
async fn the_timeout_covers_all_pages_of_a_list() {
    let slow_page = from_fn(|call| {
        let cursor = format!("after {}", call.params::<Value>()?["cursor"]);
        let page = json!({ "tools": [], "nextCursor": cursor });
        Ok(Reply::result(page).after_delay(seconds(20)))
    });
    let server = Listener::builder()
        .mount(Mock::method("tools/list").respond(slow_page))
        .endpoint();
    let client = connect(Client::builder(), &server).await;
    assert_eq!(time_until_timeout(client.list_tools()).await, seconds(30));
}

#[tokio::test(start_paused = true)]
async fn the_idle_timeout_does_not_apply_to_a_task() {
    let reply = Reply::text("done").after_delay(seconds(20));
    let server = endpoint_with_tool(reply.with_poll_interval(seconds(10)));
    let client = connect(Client::builder().idle_timeout(seconds(5)), &server).await;
    assert_eq!(client.call_tool("work", ()).await.unwrap().text(), "done");
}

/// The time between the first two polls of a task whose server asks for no pause at all.
async fn pause_between_polls(builder: ClientBuilder) -> Duration {
    let reply = Reply::text("done").after_delay(milliseconds(600));
    let server = endpoint_with_tool(reply.with_poll_interval(Duration::ZERO));
    let client = connect(builder, &server).await;
    client.call_tool("work", ()).await.unwrap();
    let polls = server.journal().exchanges_of("tasks/get");
    polls[1].request().elapsed() - polls[0].request().elapsed()
}

#[tokio::test(start_paused = true)]
async fn polls_of_a_task_are_at_least_5_milliseconds_apart() {
    assert_eq!(
        pause_between_polls(Client::builder()).await,
        milliseconds(5)
    );
}

/// Renames the key of the interval, since a listener always names one.
struct WithoutPollInterval(Box<dyn Transport>);

#[async_trait]
impl Transport for WithoutPollInterval {
    fn inner(&self) -> Option<&dyn Transport> {
        Some(&*self.0)
    }

    async fn exchange(&self, message: Bytes, headers: &HeaderMap) -> Result<Incoming, Error> {
        self.0.exchange(message, headers).await
    }

    async fn listen(&self, headers: &HeaderMap) -> Result<Option<Incoming>, Error> {
        let rename = |message: Bytes| {
            let text = String::from_utf8_lossy(&message);
            Bytes::from(text.replace("pollInterval", "other"))
        };
        let stream = self.0.listen(headers).await?;
        Ok(stream.map(|stream| stream.map_messages(rename)))
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_names_no_interval_is_polled_every_250_milliseconds() {
    let builder = Client::builder().wrap_transport(WithoutPollInterval);
    assert_eq!(pause_between_polls(builder).await, milliseconds(250));
}

#[tokio::test(start_paused = true)]
async fn the_handshake_follows_a_silent_probe_after_1_second_or_3_over_http() {
    let server = endpoint_that_ignores("server/discover");
    let (over_stdio, waited) = timed(connect(Client::builder(), &server)).await;
    assert_eq!(over_stdio.revision(), Revision::LATEST_HANDSHAKE);
    assert_eq!(waited, seconds(1));

    let (over_http, waited) = timed(connect_over_http(Client::builder(), &server)).await;
    assert_eq!(over_http.revision(), Revision::LATEST_HANDSHAKE);
    assert_eq!(waited, seconds(3));
}

#[tokio::test(start_paused = true)]
async fn a_call_waits_250_milliseconds_for_the_get_stream_and_a_subscription_2_seconds() {
    let server = Listener::builder().quirk(Quirk::GetHangs).endpoint();
    let (client, waited) = timed(async {
        let client = connect_over_http(in_session(), &server).await;
        client.ping().await.unwrap();
        client
    })
    .await;
    assert_eq!(waited, milliseconds(250));

    let (subscribed, waited) = timed(client.subscribe([Change::Tools])).await;
    subscribed.unwrap();
    assert_eq!(waited, seconds(2));
}

#[tokio::test(start_paused = true)]
async fn a_call_waits_for_the_list_of_tools_3_seconds_or_half_its_timeout() {
    let server = endpoint_that_ignores("tools/list");
    server.mount(Mock::tool("work").respond(Reply::text("done")));
    for (timeout, expected) in [(30, 3), (4, 2)] {
        let client = connect_over_http(Client::builder().timeout(seconds(timeout)), &server).await;
        let (result, waited) = timed(client.call_tool("work", ())).await;
        assert_eq!(result.unwrap().text(), "done");
        assert_eq!(waited, seconds(expected));
    }
}
