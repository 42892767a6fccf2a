//! Subscribes to changes, in either era.

use std::{sync::Arc, time::Duration};

use mcp_testkit_core::{Message, RawJson, method, model::Change};
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{
    call_options::CallOptions,
    connection::Connection,
    exchange::Exchange,
    handshake::live_session,
    requests,
    salvage::{id_number, subscription_tag},
    session::{Session, SubscriberCount},
    sink::Sink,
};
use crate::error::Error;

/// How long a subscription waits for the optional GET stream, which a server may never answer.
const GET_STREAM_WAIT: Duration = Duration::from_secs(2);

/// What the user wants to hear of, and where it goes.
pub(crate) struct Subscription {
    pub(crate) changes: Vec<Change>,
    pub(crate) sink: Sink<Change>,
    /// Cancelled when the user drops the stream.
    pub(crate) dropped: CancellationToken,
}

/// Returns once the server has taken `subscription`. A task then keeps it until it is dropped.
pub(crate) async fn subscribe(
    connection: &Arc<Connection>,
    subscription: Subscription,
    options: &Arc<CallOptions>,
) -> Result<(), Error> {
    let session = live_session(connection).await?;
    if session.is_stateless() {
        subscribe_stateless(connection, session, subscription, options).await
    } else {
        subscribe_in_session(connection, session, subscription, options).await
    }
}

/// In the stateless era a subscription is one request, which stays open.
async fn subscribe_stateless(
    connection: &Arc<Connection>,
    session: Arc<Session>,
    subscription: Subscription,
    options: &CallOptions,
) -> Result<(), Error> {
    let options = Arc::new(CallOptions {
        is_subscription: true,
        headers: options.headers.clone(),
        ..CallOptions::default()
    });
    // Whichever comes first counts: the acknowledgement, or the request's error.
    let (report, mut reports) = mpsc::channel(1);
    let shared = connection.clone();
    connection.background().spawn(async move {
        let dropped = subscription.dropped.clone();
        let listening = listen(&shared, &session, subscription, &options, report.clone());
        if let Some(Err(error)) = dropped.run_until_cancelled(listening).await {
            _ = report.try_send(Err(error));
        }
    });
    reports.recv().await.unwrap_or_else(|| {
        Err(Error::broken(
            "the server ended the subscription without acknowledging it",
        ))
    })
}

/// Sends `subscriptions/listen`, and passes on its changes until the server ends it.
async fn listen(
    connection: &Arc<Connection>,
    session: &Arc<Session>,
    subscription: Subscription,
    options: &Arc<CallOptions>,
    report: mpsc::Sender<Result<(), Error>>,
) -> Result<(), Error> {
    let filter = Change::to_filter(&subscription.changes);
    let params = RawJson::from(json!({ "notifications": filter }));
    let mut exchange =
        Exchange::prepare(connection, session, method::LISTEN, Some(&params), options).await?;
    let id = exchange.id();
    let pick = move |message: &Message, owner: Option<u64>| {
        let tagged = || id_number(&subscription_tag(message.params()?)?);
        if owner.or_else(tagged) != Some(id) {
            return None;
        }
        if message.method() == Some(method::LISTEN_ACKNOWLEDGED) {
            _ = report.try_send(Ok(()));
        }
        Change::announced_by(message)
    };
    let _forwarding = connection
        .subscribers()
        .add_guarded(subscription.sink, pick);
    exchange.run().await?;
    Ok(())
}

/// In the handshake era a server sends the changes of lists unasked, and each resource takes a
/// request of its own.
async fn subscribe_in_session(
    connection: &Arc<Connection>,
    session: Arc<Session>,
    subscription: Subscription,
    options: &Arc<CallOptions>,
) -> Result<(), Error> {
    let Subscription {
        changes,
        sink,
        dropped,
    } = subscription;
    let wanted = changes.clone();
    let forwarding = connection
        .subscribers()
        .add_guarded(sink, move |message, _| {
            Change::announced_by(message).filter(|change| wanted.contains(change))
        });
    _ = tokio::time::timeout(GET_STREAM_WAIT, session.get_stream().decided()).await;

    let mut resources = SubscribedResources {
        connection: connection.clone(),
        session: session.clone(),
        options: options.clone(),
        resources: Vec::new(),
    };
    for change in changes {
        if let Change::Resource(uri) = change {
            resources.subscribe(uri).await?;
        }
    }
    connection.background().spawn(async move {
        session.until_expired(dropped.cancelled()).await;
        drop(forwarding);
        drop(resources);
    });
    Ok(())
}

/// The resources that one stream of events is subscribed to. Dropping it unsubscribes from those
/// that no other stream wants, also where subscribing failed halfway.
struct SubscribedResources {
    connection: Arc<Connection>,
    session: Arc<Session>,
    options: Arc<CallOptions>,
    resources: Vec<Resource>,
}

struct Resource {
    uri: String,
    subscribers: SubscriberCount,
}

impl SubscribedResources {
    async fn subscribe(&mut self, uri: String) -> Result<(), Error> {
        let subscribers = self.session.subscriber_count(&uri);
        let mut count = subscribers.lock().await;
        let params = Some(json!({ "uri": uri }).into());
        requests::request(&self.connection, method::SUBSCRIBE, params, &self.options).await?;
        *count += 1;
        drop(count);
        self.resources.push(Resource { uri, subscribers });
        Ok(())
    }
}

impl Drop for SubscribedResources {
    fn drop(&mut self) {
        if self.resources.is_empty() {
            return;
        }
        let resources = std::mem::take(&mut self.resources);
        let connection = self.connection.clone();
        let session = self.session.clone();
        let options = self.options.clone();
        self.connection.background().spawn(async move {
            for resource in resources {
                let mut count = resource.subscribers.lock().await;
                *count -= 1;
                // An expired session has lost its subscriptions, and the next one has its own.
                if *count == 0 && !session.is_expired() {
                    let params = Some(json!({ "uri": resource.uri }).into());
                    _ = requests::request(&connection, method::UNSUBSCRIBE, params, &options).await;
                }
            }
        });
    }
}
