//! Ways to choose calls.
//!
//! ```
//! use mcp_testkit_listener::{Matcher, Mock, matchers::{arg, header, not}};
//!
//! let in_france = arg("city", "Paris").or(arg("city", "Lyon"));
//! Mock::tool("book").when(in_france.and(not(header("x-trial", "1"))));
//! ```

mod condition;
mod index_key;
mod json;
mod logic;
mod text;
mod typed;
mod uri_template;

pub use condition::{Condition, call_where};
#[doc(hidden)]
pub use index_key::IndexKey;
pub(crate) use index_key::{Part, Probe};
pub(crate) use json::{Extent, JsonMatcher};
pub use json::{arg, arg_at, arg_where, args, args_containing, params_containing};
pub use logic::not;
pub(crate) use logic::{All, Any, add_leading_keys};
pub use text::{caller, header, method, name, revision, transport, uri, uri_template};
pub use typed::{arg_eq, args_eq, args_including, args_where};
pub(crate) use uri_template::UriTemplate;

use mcp_testkit_core::Masker;

use crate::call::Call;

/// Chooses calls, and explains a miss. A closure is a matcher, if it names its parameter's type as
/// in `|call: &Call| ..` or is given to [`call_where`].
///
/// ```
/// use mcp_testkit_listener::{Call, Matcher};
///
/// struct FromClient(&'static str);
///
/// impl Matcher for FromClient {
///     fn matches(&self, call: &Call) -> bool {
///         call.client_info().is_some_and(|client| client.name() == self.0)
///     }
///
///     fn describe(&self) -> String {
///         format!("the client is {}", self.0)
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a matcher",
    note = "use a function of `matchers`, such as `arg(\"city\", \"Paris\")` or `args_eq(value)`",
    note = "for a closure, write `matchers::call_where(|call| ..)`, which returns a `bool`"
)]
pub trait Matcher: Send + Sync + 'static {
    /// Whether the call is one that this matcher wants.
    fn matches(&self, call: &Call) -> bool;

    /// What it wants, as a short statement.
    fn describe(&self) -> String {
        "a custom condition".to_owned()
    }

    /// Like [`describe`](Self::describe), for a listener with this masker. A matcher that shows
    /// values can use it to hide the secrets that the user has named.
    #[allow(unused_variables, reason = "the name documents the parameter")]
    fn describe_masked(&self, masker: &Masker) -> String {
        self.describe()
    }

    /// Says why `call` did not match, with a line for each difference. The mock with the fewest
    /// lines is shown as the nearest.
    fn explain(&self, call: &Call) -> Vec<String> {
        vec![format!("not met: {}", self.describe_masked(call.masker()))]
    }

    /// Adds what all calls that it matches have in common, and says whether each of its parts had a
    /// key. This changes only how quickly the calls are found.
    #[doc(hidden)]
    fn add_index_keys(&self, _keys: &mut Vec<IndexKey>) -> bool {
        false
    }

    /// Matches when both do.
    fn and<M: Matcher>(self, other: M) -> impl Matcher
    where
        Self: Sized,
    {
        All(vec![Box::new(self), Box::new(other)])
    }

    /// Matches when either does.
    fn or<M: Matcher>(self, other: M) -> impl Matcher
    where
        Self: Sized,
    {
        Any(vec![Box::new(self), Box::new(other)])
    }
}

mcp_testkit_core::forward_through_pointers! {
    impl Matcher beside closures {
        fn matches(&self, call: &Call) -> bool;
        fn describe(&self) -> String;
        fn describe_masked(&self, masker: &Masker) -> String;
        fn explain(&self, call: &Call) -> Vec<String>;
        fn add_index_keys(&self, keys: &mut Vec<IndexKey>) -> bool;
    }
}

#[diagnostic::do_not_recommend]
impl<F: Fn(&Call) -> bool + Send + Sync + 'static> Matcher for F {
    fn matches(&self, call: &Call) -> bool {
        self(call)
    }
}
