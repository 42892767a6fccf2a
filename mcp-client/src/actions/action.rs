//! The trait that every action implements, built in or not.

use async_trait::async_trait;

use super::{
    context::Context,
    parameters::{Parameter, Values},
    sample::Sample,
};
use crate::error::Error;

/// A step that a virtual user can run.
///
/// ```
/// use mcp_testkit_client::actions::{Action, Context, Parameter, Sample, Values};
/// use mcp_testkit_client::{Error, async_trait};
///
/// struct ReadResource;
///
/// #[async_trait]
/// impl Action for ReadResource {
///     fn name(&self) -> &str {
///         "MCP_RESOURCE_READ"
///     }
///
///     fn parameters(&self) -> Vec<Parameter> {
///         vec![Parameter::new("uri", "The resource to read.").required()]
///     }
///
///     async fn run(&self, context: &mut Context, values: &Values) -> Result<Sample, Error> {
///         let resource = context.client()?.read_resource(values.require("uri")?).await?;
///         Ok(Sample::success(resource.text()))
///     }
/// }
/// ```
#[async_trait]
pub trait Action: Send + Sync + 'static {
    /// The name by which the action is run. Case does not matter.
    fn name(&self) -> &str;

    /// Where a host's menu shows the action. A `/` separates levels.
    fn display_path(&self) -> &str {
        ""
    }

    /// What the action does, in a sentence.
    fn description(&self) -> &str {
        ""
    }

    /// The action's parameters. The registry checks the user's values against them before a run.
    fn parameters(&self) -> Vec<Parameter> {
        Vec::new()
    }

    /// Runs the action for one virtual user. An error becomes a failed sample; for one of your own,
    /// see [`Error::other`].
    async fn run(&self, context: &mut Context, values: &Values) -> Result<Sample, Error>;
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl Action {
        fn name(&self) -> &str;
        fn display_path(&self) -> &str;
        fn description(&self) -> &str;
        fn parameters(&self) -> Vec<Parameter>;
        async fn run(&self, context: &mut Context, values: &Values) -> Result<Sample, Error>;
    }
}
