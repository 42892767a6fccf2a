//! Reading a call's arguments and parameters as values.

use mcp_testkit_core::{RawJson, text};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Call;
use crate::reply::Failure;

impl Call {
    /// The arguments of the tool or prompt, as a `T`. Absent arguments are an empty object.
    ///
    /// # Errors
    ///
    /// If they are no `T`, with the error that the client should get. A responder that returns it
    /// fails verification under [`verify_arguments`](crate::ListenerBuilder::verify_arguments).
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let decoded = self.request().arguments.decode_within(self.limits());
        decoded.map_err(|error| self.undecodable("arguments", &error))
    }

    /// The arguments as they were written, with every digit of their numbers. In a test,
    /// `raw_arguments().decode()?` gives an ordinary error, which a [`Failure`] is not.
    pub fn raw_arguments(&self) -> &RawJson {
        &self.request().arguments
    }

    /// One argument, by its name. Arguments past the `decoded_bytes` limit count as absent, and
    /// fail verification.
    pub fn argument(&self, name: &str) -> Option<&Value> {
        self.arguments_value().get(name)
    }

    /// All parameters as a `T`, for methods that have no arguments.
    ///
    /// # Errors
    ///
    /// As [`arguments`](Self::arguments).
    pub fn params<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let decoded = self.request().params.decode_within(self.limits());
        decoded.map_err(|error| self.undecodable("params", &error))
    }

    pub(crate) fn arguments_value(&self) -> &Value {
        let parsed = match &self.rewritten {
            Some(rewritten) => &rewritten.arguments,
            None => &self.inner.arguments,
        };
        if let Some(arguments) = parsed.get() {
            return arguments;
        }
        let arguments = self.decode_or_report(&self.request().arguments);
        parsed.get_or_init(|| arguments.unwrap_or_default())
    }

    /// Why the call is no value of some type, masked.
    pub(crate) fn describe_misfit(&self, error: &serde_json::Error) -> String {
        let (error, params) = (
            text::without_position(error),
            self.request().params.as_str(),
        );
        self.masker().excerpt_of_decoding_error(&error, params, 300)
    }

    fn undecodable(&self, what: &str, error: &serde_json::Error) -> Failure {
        Failure::undecodable(format!("Invalid {what}: {}", self.describe_misfit(error)))
    }

    /// Fails verification if `failure` says that the call could not be decoded. It gives back one
    /// that is not reported again.
    pub(crate) fn report_undecodable(&self, mut failure: Failure) -> Failure {
        if let Some(reason) = failure.take_decoding_error() {
            self.shared().report_problem(format_args!(
                "a responder could not decode {}\n  {reason}",
                self.describe()
            ));
        }
        failure
    }

    /// A part of the request as a tree. If it is too large for that, verification fails.
    pub(crate) fn decode_or_report(&self, part: &RawJson) -> Option<Value> {
        if let Err(limit) = part.check_decodable(self.limits()) {
            let call = self.describe();
            self.shared()
                .report_problem(format_args!("the client sent {limit}: {call}"));
            return None;
        }
        part.decode().ok()
    }
}
