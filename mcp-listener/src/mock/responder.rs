//! The trait of everything that answers a call.

use async_trait::async_trait;

use crate::{
    call::Call,
    reply::{Failure, Fault, Reply},
};

/// Computes replies.
///
/// A [`Reply`], a [`Fault`] and an async closure that takes a [`Call`] are all responders; see
/// [`responders`](crate::responders) for typed, plain, blocking and stateful ones. One that panics
/// fails verification, and the listener goes on serving.
///
/// ```
/// use mcp_testkit_listener::{Call, Failure, Reply, Responder, async_trait};
///
/// #[derive(serde::Deserialize)]
/// struct Lookup {
///     sku: String,
/// }
///
/// struct Inventory(std::collections::HashMap<String, u32>);
///
/// #[async_trait]
/// impl Responder for Inventory {
///     async fn respond(&self, call: Call) -> Result<Reply, Failure> {
///         let Lookup { sku } = call.arguments()?;
///         call.progress(1.0, Some(2.0)).await;
///         let stock = self.0.get(&sku).ok_or_else(|| Failure::tool("no such article"))?;
///         Ok(Reply::structured(serde_json::json!({ "stock": stock })))
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a responder",
    note = "a closure must return `Ok(reply)`, not a bare `Reply`",
    note = "for a fixed answer, write `Reply::text(..)` or `Reply::structured(..)`",
    note = "for a plain closure, write `responders::from_fn(|call| Ok(reply))`",
    note = "for an async one, write `responders::from_async(async move |call| Ok(reply))`",
    note = "for a function of your own types, write `responders::typed(|arguments| Ok(result))`"
)]
#[async_trait]
pub trait Responder: Send + Sync + 'static {
    /// Answers one call.
    async fn respond(&self, call: Call) -> Result<Reply, Failure>;
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl Responder beside closures {
        async fn respond(&self, call: Call) -> Result<Reply, Failure>;
    }
}

#[diagnostic::do_not_recommend]
#[async_trait]
impl<F, Fut> Responder for F
where
    F: Fn(Call) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Reply, Failure>> + Send,
{
    async fn respond(&self, call: Call) -> Result<Reply, Failure> {
        self(call).await
    }
}

#[async_trait]
impl Responder for Reply {
    async fn respond(&self, _: Call) -> Result<Reply, Failure> {
        Ok(self.clone())
    }
}

#[async_trait]
impl Responder for Fault {
    async fn respond(&self, _: Call) -> Result<Reply, Failure> {
        Ok(self.clone().into())
    }
}
