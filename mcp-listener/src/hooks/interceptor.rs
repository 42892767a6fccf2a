use async_trait::async_trait;

use crate::{Call, Failure, Reply};

/// Wraps every request, the handshake and the lists included: for limits, audits and failure
/// controls. It sees each round of a call that asks questions, and no notifications. It answers a
/// call or passes it on as it is, once; it cannot rewrite one. [`Reply::preview`] shows what goes out.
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
    pub(crate) call: Call,
    pub(crate) position: usize,
}
