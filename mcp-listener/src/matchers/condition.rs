//! The type of the built-in matchers.

use std::{
    fmt,
    panic::{RefUnwindSafe, UnwindSafe},
    sync::Arc,
};

use mcp_testkit_core::Masker;

use super::{All, Any, IndexKey, Matcher};
use crate::call::Call;

/// Any [`Matcher`], as a value that can be cloned, stored and returned. The built-in ones are this.
///
/// ```
/// use mcp_testkit_listener::{Matcher, Mock, matchers::{Condition, arg}};
///
/// fn in_france() -> Condition {
///     arg("city", "Paris").or(arg("city", "Lyon"))
/// }
///
/// let condition = in_france();
/// let (book, cancel) = (Mock::tool("book").when(condition.clone()), Mock::tool("cancel").when(condition));
/// ```
#[derive(Clone)]
pub struct Condition(Arc<dyn Matcher>);

impl Condition {
    /// Wraps a matcher of your own.
    pub fn new(matcher: impl Matcher) -> Self {
        Self(Arc::new(matcher))
    }
}

/// The calls for which `accept` returns true. The closure needs no type on its parameter.
///
/// ```
/// use mcp_testkit_listener::{Mock, matchers::call_where};
///
/// Mock::tool("book").when(call_where(|call| call.header("x-trial").is_none()));
/// ```
pub fn call_where(accept: impl Fn(&Call) -> bool + Send + Sync + 'static) -> Condition {
    Condition::new(accept)
}

#[allow(
    refining_impl_trait,
    reason = "a combination of conditions can be cloned too"
)]
impl Matcher for Condition {
    fn matches(&self, call: &Call) -> bool {
        self.0.matches(call)
    }

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn describe_masked(&self, masker: &Masker) -> String {
        self.0.describe_masked(masker)
    }

    fn explain(&self, call: &Call) -> Vec<String> {
        self.0.explain(call)
    }

    fn add_index_keys(&self, keys: &mut Vec<IndexKey>) -> bool {
        self.0.add_index_keys(keys)
    }

    fn and<M: Matcher>(self, other: M) -> Self {
        Self::new(All(vec![Box::new(self), Box::new(other)]))
    }

    fn or<M: Matcher>(self, other: M) -> Self {
        Self::new(Any(vec![Box::new(self), Box::new(other)]))
    }
}

// Most built-in matchers are plain data, which tests may hold across `catch_unwind`.
impl UnwindSafe for Condition {}
impl RefUnwindSafe for Condition {}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Condition({})", self.describe())
    }
}
