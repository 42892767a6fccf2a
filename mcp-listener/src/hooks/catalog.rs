//! Deciding what the lists show.

use async_trait::async_trait;
use mcp_testkit_core::model::{Prompt, Resource, ResourceTemplate, Tool};

use crate::{call::Call, reply::Failure};

/// Says which tools, resources and prompts a caller sees in the lists.
///
/// Each method gets what is mounted, and by default gives that back. The declared capabilities
/// follow the lists. A catalog does not stop calls; use an [`Interceptor`](crate::Interceptor).
///
/// ```
/// use mcp_testkit_listener::{Call, Catalog, Failure, async_trait, model::Tool};
///
/// struct AdminsSeeAll;
///
/// #[async_trait]
/// impl Catalog for AdminsSeeAll {
///     async fn tools(&self, call: &Call, mut mounted: Vec<Tool>) -> Result<Vec<Tool>, Failure> {
///         let admin = call.caller().is_some_and(|caller| caller.name() == "admin");
///         mounted.retain(|tool| admin || !tool.name().starts_with("delete"));
///         Ok(mounted)
///     }
/// }
/// ```
#[async_trait]
#[allow(unused_variables, reason = "the names document the parameters")]
pub trait Catalog: Send + Sync + 'static {
    /// The tools that the caller sees.
    async fn tools(&self, call: &Call, mounted: Vec<Tool>) -> Result<Vec<Tool>, Failure> {
        Ok(mounted)
    }

    /// The resources that the caller sees.
    async fn resources(
        &self,
        call: &Call,
        mounted: Vec<Resource>,
    ) -> Result<Vec<Resource>, Failure> {
        Ok(mounted)
    }

    /// The resource templates that the caller sees.
    async fn resource_templates(
        &self,
        call: &Call,
        mounted: Vec<ResourceTemplate>,
    ) -> Result<Vec<ResourceTemplate>, Failure> {
        Ok(mounted)
    }

    /// The prompts that the caller sees.
    async fn prompts(&self, call: &Call, mounted: Vec<Prompt>) -> Result<Vec<Prompt>, Failure> {
        Ok(mounted)
    }
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl Catalog {
        async fn tools(&self, call: &Call, mounted: Vec<Tool>) -> Result<Vec<Tool>, Failure>;
        async fn resources(
            &self,
            call: &Call,
            mounted: Vec<Resource>,
        ) -> Result<Vec<Resource>, Failure>;
        async fn resource_templates(
            &self,
            call: &Call,
            mounted: Vec<ResourceTemplate>,
        ) -> Result<Vec<ResourceTemplate>, Failure>;
        async fn prompts(&self, call: &Call, mounted: Vec<Prompt>) -> Result<Vec<Prompt>, Failure>;
    }
}
