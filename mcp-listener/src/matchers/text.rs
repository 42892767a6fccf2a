//! Matchers that compare one piece of text.

use mcp_testkit_core::{Masker, Revision, TransportKind};

use super::{Condition, IndexKey, Matcher, uri_template::UriTemplate};
use crate::call::Call;

/// Compares one piece of text from a call with an expected one.
struct Text<F> {
    /// What messages call the text.
    what: String,
    expected: String,
    /// Takes the text from a call.
    actual: F,
}

fn text<F>(what: &str, expected: &str, actual: F) -> Text<F>
where
    F: for<'a> Fn(&'a Call) -> Option<&'a str>,
{
    Text {
        what: what.to_owned(),
        expected: expected.to_owned(),
        actual,
    }
}

impl<F> Text<F> {
    /// A value for a message: quoted, and masked if it is a secret.
    fn show(&self, value: &str, masker: &Masker) -> String {
        let masked = masker.mask_named(self.what.trim_start_matches("header "), value);
        format!("\"{}\"", masker.excerpt(masked.as_bytes(), 200))
    }
}

impl<F: for<'a> Fn(&'a Call) -> Option<&'a str> + Send + Sync + 'static> Matcher for Text<F> {
    fn matches(&self, call: &Call) -> bool {
        (self.actual)(call) == Some(&self.expected)
    }

    fn describe(&self) -> String {
        self.describe_masked(&Masker::new())
    }

    fn describe_masked(&self, masker: &Masker) -> String {
        format!("{} is {}", self.what, self.show(&self.expected, masker))
    }

    fn explain(&self, call: &Call) -> Vec<String> {
        let masker = call.masker();
        let actual =
            (self.actual)(call).map_or("nothing".to_owned(), |actual| self.show(actual, masker));
        vec![format!(
            "{}: expected {}, got {actual}",
            self.what,
            self.show(&self.expected, masker)
        )]
    }

    fn add_index_keys(&self, keys: &mut Vec<IndexKey>) -> bool {
        let is_name = matches!(self.what.as_str(), "name" | "uri");
        if is_name {
            keys.push(IndexKey::of_name(&self.expected));
        }
        is_name
    }
}

/// Calls of this method.
pub fn method(method: &str) -> Condition {
    Condition::new(text("method", method, |call| Some(call.method())))
}

/// Calls of the tool or prompt of this name.
pub fn name(name: &str) -> Condition {
    Condition::new(text("name", name, Call::name))
}

/// Calls about the resource at this URI: reading it or subscribing to it.
pub fn uri(uri: &str) -> Condition {
    Condition::new(text("uri", uri, uri_of))
}

/// Calls with this HTTP header.
pub fn header(name: &str, value: &str) -> Condition {
    let key = name.to_owned();
    Condition::new(text(&format!("header {name}"), value, move |call| {
        call.header(&key)
    }))
}

/// Calls in this revision.
pub fn revision(revision: Revision) -> Condition {
    Condition::new(text("revision", revision.as_str(), |call| {
        Some(call.revision().as_str())
    }))
}

/// Calls over this transport.
pub fn transport(transport: TransportKind) -> Condition {
    Condition::new(text("transport", transport.as_str(), |call| {
        Some(call.transport().as_str())
    }))
}

/// Calls from the [`Caller`](crate::Caller) of this name.
pub fn caller(name: &str) -> Condition {
    Condition::new(text("caller", name, |call| {
        call.caller().map(|caller| caller.name())
    }))
}

/// Calls about a resource whose URI fits an RFC 6570 template, such as `notes://{id}`.
pub fn uri_template(template: &str) -> Condition {
    Condition::new(UriTemplate::new(template))
}

/// The call's name, if that is the URI of a resource.
fn uri_of(call: &Call) -> Option<&str> {
    match call.request().known_method?.name_key? {
        "uri" => call.name(),
        _ => None,
    }
}

impl Matcher for UriTemplate {
    fn matches(&self, call: &Call) -> bool {
        uri_of(call).is_some_and(|uri| self.variables(uri).is_some())
    }

    fn describe(&self) -> String {
        format!("uri fits \"{}\"", self.as_str())
    }
}
