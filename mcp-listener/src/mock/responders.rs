//! Adapters that make a [`Responder`] of a function.
//!
//! | The function | Plain | Async |
//! |---|---|---|
//! | takes the [`Call`] and gives a [`Reply`] | [`from_fn`], [`blocking`] | [`from_async`] |
//! | takes and gives your own types | [`typed`] | [`typed_async`] |

use std::sync::Arc;

use mcp_testkit_core::RawJson;
use serde::{Serialize, de::DeserializeOwned};

use super::responder::Responder;
use crate::{
    call::Call,
    reply::{Failure, Reply},
};

/// A responder that answers at once.
///
/// ```
/// use mcp_testkit_listener::{Mock, Reply, responders::from_fn};
///
/// Mock::tool("whoami").respond(from_fn(|call| Ok(Reply::text(call.revision().as_str()))));
/// ```
pub fn from_fn(
    respond: impl Fn(&Call) -> Result<Reply, Failure> + Send + Sync + 'static,
) -> impl Responder {
    move |call: Call| std::future::ready(respond(&call))
}

/// A responder from an async closure that holds state. Each call gets a clone of the closure, so
/// keep what calls share in an `Arc`.
///
/// ```
/// use std::sync::Arc;
/// use mcp_testkit_listener::{Mock, Reply, responders::from_async};
///
/// let visits = Arc::new(tokio::sync::Mutex::new(0));
/// Mock::tool("visit").respond(from_async(async move |call| {
///     let mut visits = visits.lock().await;
///     *visits += 1;
///     Ok(Reply::text(format!("visit {visits} by {}", call.transport())))
/// }));
/// ```
pub fn from_async<F, Fut>(respond: F) -> impl Responder
where
    F: FnOnce(Call) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<Reply, Failure>> + Send,
{
    move |call: Call| respond.clone()(call)
}

/// A responder that may block. It runs on a thread where that stalls no other call.
pub fn blocking(
    respond: impl Fn(&Call) -> Result<Reply, Failure> + Send + Sync + 'static,
) -> impl Responder {
    let respond = Arc::new(respond);
    move |call: Call| {
        let respond = respond.clone();
        async move {
            match tokio::task::spawn_blocking(move || respond(&call)).await {
                Ok(reply) => reply,
                // The panic goes on here, where the listener catches and reports it.
                Err(error) => std::panic::resume_unwind(error.try_into_panic()?),
            }
        }
    }
}

/// A responder from a function of typed arguments to a typed result.
///
/// A string becomes text, `()` an empty result, and anything else a
/// [structured](Reply::structured) one. Arguments that are no `A` get an error and fail
/// verification. For a tool that has no arguments, `A` is `serde_json::Value`.
///
/// ```
/// use mcp_testkit_listener::{Failure, Mock, responders::typed};
///
/// #[derive(serde::Deserialize)]
/// struct Division {
///     a: i64,
///     b: i64,
/// }
///
/// #[derive(serde::Serialize)]
/// struct Quotient {
///     value: i64,
/// }
///
/// Mock::tool("divide").respond(typed(|Division { a, b }| {
///     let value = a.checked_div(b).ok_or(Failure::tool("cannot divide"))?;
///     Ok(Quotient { value })
/// }));
/// ```
pub fn typed<A, R>(
    respond: impl Fn(A) -> Result<R, Failure> + Send + Sync + 'static,
) -> impl Responder
where
    A: DeserializeOwned,
    R: Serialize,
{
    from_fn(move |call| reply_with(respond(required_arguments(call)?)?))
}

/// Like [`typed`], for an async function. Each call gets a clone of it, as with [`from_async`].
pub fn typed_async<A, R, F, Fut>(respond: F) -> impl Responder
where
    A: DeserializeOwned,
    R: Serialize,
    F: FnOnce(A) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<R, Failure>> + Send,
{
    move |call: Call| {
        let running = required_arguments(&call).map(respond.clone());
        async move { reply_with(running?.await?) }
    }
}

/// Runs `responder` within a [task](Reply::in_task), so that the client has its response while the
/// responder still works. Its progress, its questions and its cancellation are then the task's.
///
/// ```
/// use mcp_testkit_listener::{Call, Mock, Reply, responders::in_task};
///
/// Mock::tool("watch").respond(in_task(|call: Call| async move {
///     call.cancelled().await;
///     Ok(Reply::text("stopped"))
/// }));
/// ```
pub fn in_task(responder: impl Responder) -> impl Responder {
    InTask(Box::new(responder))
}

pub(super) struct InTask(Box<dyn Responder>);

#[async_trait::async_trait]
impl Responder for InTask {
    async fn respond(&self, call: Call) -> Result<Reply, Failure> {
        if !call.is_in_task() {
            return Ok(Reply::continue_in_task());
        }
        self.0.respond(call).await
    }
}

fn required_arguments<A: DeserializeOwned>(call: &Call) -> Result<A, Failure> {
    call.arguments()
        .map_err(|failure| call.report_undecodable(failure))
}

fn reply_with(result: impl Serialize) -> Result<Reply, Failure> {
    let json = RawJson::encode(&result)?;
    if let Some(text) = json.string() {
        return Ok(Reply::text(text));
    }
    if json.is_null() {
        return Ok(Reply::content([]));
    }
    Ok(Reply::structured(json))
}
