//! The trait through which a host adds a matcher.

use serde_json::Value;

/// A condition that a scenario can write wherever it writes `contains` or `matches`. A closure is
/// one.
///
/// ```
/// use mcp_testkit_client::scenario::Scenario;
/// use serde_json::Value;
///
/// let builder = Scenario::builder().matcher("divisibleBy", |actual: &Value, argument: &Value| {
///     match (actual.as_u64(), argument.as_u64()) {
///         (Some(number), Some(divisor)) if number.is_multiple_of(divisor) => Ok(()),
///         _ => Err(format!("a multiple of {argument}")),
///     }
/// });
/// let scenario = builder.parse("count.yaml", "
/// tests:
///   - name: counts pairs
///     steps:
///       - tool: count
///         expect: { at: { $.json.count: { divisibleBy: 2 } } }
/// ");
/// assert!(scenario.is_ok());
/// ```
pub trait Matcher: Send + Sync + 'static {
    /// Judges `actual`. `argument` is what the file has after the matcher's name, with its
    /// placeholders filled in.
    ///
    /// # Errors
    ///
    /// If `actual` does not match. The text says what was expected, as in "an even number".
    fn check(&self, actual: &Value, argument: &Value) -> Result<(), String>;
}

mcp_testkit_core::forward_through_pointers! {
    impl Matcher beside closures {
        fn check(&self, actual: &Value, argument: &Value) -> Result<(), String>;
    }
}

impl<F> Matcher for F
where
    F: Fn(&Value, &Value) -> Result<(), String> + Send + Sync + 'static,
{
    fn check(&self, actual: &Value, argument: &Value) -> Result<(), String> {
        self(actual, argument)
    }
}
