//! The host's code that wraps every request.

use std::{fmt, panic::AssertUnwindSafe, sync::Arc};

use async_trait::async_trait;
use futures_util::FutureExt;
use parking_lot::Mutex;

use super::dispatch::{Cursor, Dispatcher, passes_now};
use crate::{
    call::Call,
    reply::{Failure, Reply},
    session::Stage,
};

/// Wraps every request, the handshake and the lists included: for limits, audits and failure
/// controls. It sees each round of a call that asks questions, and no notifications. It can answer
/// a call, pass it on, rewrite it, retry it, and edit the reply; [`Next`] shows how.
///
/// An async closure that takes a [`Call`] and a [`Next`] is an interceptor.
///
/// ```
/// use mcp_testkit_listener::{Call, Failure, Fault, Interceptor, Next, Reply, async_trait};
///
/// struct ReadOnly;
///
/// #[async_trait]
/// impl Interceptor for ReadOnly {
///     async fn intercept(&self, call: Call, next: Next) -> Result<Reply, Failure> {
///         if call.method() == "tools/call" {
///             return Ok(Fault::status(403).into());
///         }
///         Ok(next.run().await)
///     }
/// }
/// ```
#[async_trait]
pub trait Interceptor: Send + Sync + 'static {
    /// Answers the call, usually by way of `next`.
    async fn intercept(&self, call: Call, next: Next) -> Result<Reply, Failure>;
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl Interceptor beside closures {
        async fn intercept(&self, call: Call, next: Next) -> Result<Reply, Failure>;
    }
}

#[async_trait]
impl<F, Fut> Interceptor for F
where
    F: Fn(Call, Next) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Reply, Failure>> + Send,
{
    async fn intercept(&self, call: Call, next: Next) -> Result<Reply, Failure> {
        self(call, next).await
    }
}

/// The interceptors, outermost first, and the dispatcher behind them.
pub(super) struct Chain {
    pub(super) interceptors: Vec<Arc<dyn Interceptor>>,
    pub(super) dispatcher: Dispatcher,
}

impl Chain {
    /// Whether any interceptor sees `call`.
    fn intercepts(&self, call: &Call) -> bool {
        !self.interceptors.is_empty() && !call.is_notification()
    }

    /// The reply for this round of the call.
    pub(super) async fn reply_to(self: &Arc<Self>, call: &Call, cursor: &mut Cursor) -> Reply {
        if self.intercepts(call) {
            Box::pin(self.run(call, cursor)).await
        } else {
            self.dispatcher.dispatch(call, cursor).await
        }
    }

    /// The same, by way of the interceptors.
    async fn run(self: &Arc<Self>, call: &Call, cursor: &mut Cursor) -> Reply {
        // A `Next` cannot borrow, so the cursor is shared with it for this round.
        let shared_cursor = Arc::new(Mutex::default());
        let first = Next {
            call: call.clone(),
            position: 0,
            chain: self.clone(),
            start: std::mem::take(cursor),
            cursor: shared_cursor.clone(),
        };
        let reply = first.run().await;
        // An interceptor may have answered without the mocks, and then none will count this round.
        call.control().advance_to(Stage::Counted);
        *cursor = std::mem::take(&mut *shared_cursor.lock());
        reply
    }
}

/// What comes after an interceptor: later ones, the mocks, the fallback and the built-in methods.
///
/// Each clone can be run, and the mocks count each run as a call.
///
/// ```
/// use mcp_testkit_listener::{Call, Failure, Next, Reply, model::CallToolResult};
///
/// async fn shout(call: Call, next: Next) -> Result<Reply, Failure> {
///     if call.name() != Some("shout") {
///         return Ok(next.run().await);
///     }
///     let call = call.with_name("say")?; // rewrite
///     let mut reply = next.clone().run_with(call.clone()).await;
///     if reply.is_error() {
///         reply = next.run_with(call.clone()).await; // retry
///     }
///     Ok(match reply.result_for::<CallToolResult>(&call) {
///         // The edited reply keeps its delays, progress and faults.
///         Some(result) => reply.with_answer(Reply::text(result.text().to_uppercase())),
///         None => reply,
///     })
/// }
/// ```
#[derive(Clone)]
pub struct Next {
    call: Call,
    /// The index of the interceptor that comes next.
    position: usize,
    chain: Arc<Chain>,
    /// Where dispatch begins, so that a retry meets the same mocks.
    start: Cursor,
    /// Where the latest run ended.
    cursor: Arc<Mutex<Cursor>>,
}

impl Next {
    /// Like [`run`](Self::run), for a call that [`Call::with_arguments`] or its like has changed.
    pub async fn run_with(mut self, call: Call) -> Reply {
        self.call = call;
        self.run().await
    }

    /// The reply that they give. It has not been sent yet.
    pub async fn run(self) -> Reply {
        let call = &self.call;
        let Some(interceptor) = self.chain.interceptors.get(self.position) else {
            let mut cursor = self.start.clone();
            let reply = self.chain.dispatcher.dispatch(call, &mut cursor).await;
            *self.cursor.lock() = cursor;
            return reply;
        };
        *self.cursor.lock() = self.start.clone();
        let intercepting = interceptor.intercept(call.clone(), self.following());
        let mut reply = match AssertUnwindSafe(intercepting).catch_unwind().await {
            Ok(reply) => reply.unwrap_or_else(Reply::from),
            Err(panic) => {
                let cursor = self.cursor.lock().clone();
                cursor.report_panic(call, "an interceptor", &*panic)
            }
        };
        if !passes_now(call, &reply) {
            return reply;
        }
        reply.forget_questions();
        let mut rest = self.following();
        // If the interceptor has already run the mocks, they must not count the call again.
        rest.start = self.cursor.lock().clone();
        Box::pin(rest.run()).await.inherit(reply)
    }

    fn following(&self) -> Self {
        Self {
            call: self.call.clone(),
            position: self.position + 1,
            chain: self.chain.clone(),
            start: self.start.clone(),
            cursor: self.cursor.clone(),
        }
    }
}

impl fmt::Debug for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Next")
            .field("call", &self.call)
            .field("position", &self.position)
            .finish_non_exhaustive()
    }
}
