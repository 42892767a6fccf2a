use async_trait::async_trait;

use crate::{Call, Failure, Reply, protocol};

/// Wraps every request, the handshake and the lists included: for limits, audits and failure
/// controls. It sees each round of a call that asks questions, and no notifications.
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

/// The rest of the way: later interceptors, the mocks, the fallback and the built-in methods.
#[derive(Debug)]
pub struct Next {
    call: Call,
    position: usize,
}

impl Next {
    pub(crate) fn first(call: Call) -> Self {
        Self { call, position: 0 }
    }

    /// The reply that the rest of the way gives. It has not been sent yet.
    pub async fn run(self) -> Reply {
        let Self { call, position } = self;
        let Some(interceptor) = call.engine().config.interceptors.get(position) else {
            return protocol::dispatch(&call).await;
        };
        let next = Self { call: call.clone(), position: position + 1 };
        let reply = protocol::guarded(&call, "an interceptor", interceptor.intercept(call.clone(), next)).await;
        if reply.passes() { Box::pin(Self { call, position: position + 1 }.run()).await.under(reply) } else { reply }
    }
}
