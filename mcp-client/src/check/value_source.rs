//! The trait that supplies values for arguments.

use mcp_testkit_core::model::Tool;
use serde_json::Value;

use super::{inputs::path, trial::Trial};

/// Supplies values that a schema cannot tell, such as ids that exist. A closure is one.
///
/// Its values are tried first and are sent as they are. One that breaks the schema is left out.
///
/// ```
/// use mcp_testkit_client::check::{Argument, Check};
///
/// let check = Check::new().values(|argument: &Argument| match argument.name() {
///     "city" => vec!["Paris".into()],
///     _ => Vec::new(),
/// });
/// ```
pub trait ValueSource: Send + Sync + 'static {
    /// Gives values for `argument`, the best first.
    fn values(&self, argument: &Argument<'_>) -> Vec<Value>;

    /// Sees each request that succeeded, so that it can take values from the result.
    #[allow(unused_variables, reason = "the name documents the parameter")]
    fn learn(&self, trial: &Trial) {}
}

mcp_testkit_core::forward_through_pointers! {
    impl ValueSource beside closures {
        fn values(&self, argument: &Argument<'_>) -> Vec<Value>;
        fn learn(&self, trial: &Trial);
    }
}

impl<F: Fn(&Argument<'_>) -> Vec<Value> + Send + Sync + 'static> ValueSource for F {
    fn values(&self, argument: &Argument<'_>) -> Vec<Value> {
        self(argument)
    }
}

/// An argument of a tool or a prompt, or a part of one.
#[derive(Debug, Clone, Copy)]
pub struct Argument<'a> {
    pub(super) tool: Option<&'a Tool>,
    pub(super) path: &'a [String],
    pub(super) schema: &'a Value,
    pub(super) is_stuck: bool,
}

impl Argument<'_> {
    /// Its key. An item of an array has the key of the array.
    pub fn name(&self) -> &str {
        path::name(self.path)
    }

    /// Whether `name` is its key, or its tool's name and its key with a dot between them.
    pub(super) fn is_named(&self, name: &str) -> bool {
        let key = self
            .tool
            .and_then(|tool| name.strip_prefix(tool.name())?.strip_prefix('.'));
        name == self.name() || key == Some(self.name())
    }

    /// Its place within the arguments, as a JSON Pointer.
    pub fn pointer(&self) -> String {
        path::pointer(self.path)
    }

    /// The tool that takes it, or `None` for a prompt.
    pub fn tool(&self) -> Option<&Tool> {
        self.tool
    }

    /// Its schema as it is written, which may be a reference.
    pub fn schema(&self) -> &Value {
        self.schema
    }

    /// Whether the tool has refused all ordinary inputs, so that a guess is better than nothing.
    pub fn is_stuck(&self) -> bool {
        self.is_stuck
    }
}
