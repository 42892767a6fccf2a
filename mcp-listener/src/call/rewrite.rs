//! Changed copies of a call, which an interceptor passes on.

use std::sync::{Arc, OnceLock};

use mcp_testkit_core::{Message, RawJson, json::ObjectWriter};
use serde::Serialize;

use super::{Call, Request, Rewritten};
use crate::reply::Failure;

impl Call {
    /// The same call with other arguments, for [`Next::run_with`](crate::Next::run_with). The
    /// journal keeps what the client sent.
    ///
    /// # Errors
    ///
    /// If `arguments` cannot be written as JSON.
    pub fn with_arguments(&self, arguments: impl Serialize) -> Result<Self, Failure> {
        self.with_param("arguments", arguments)
    }

    /// The same call to another tool or prompt, or for another URI.
    ///
    /// # Errors
    ///
    /// If the call's method names nothing.
    pub fn with_name(&self, name: &str) -> Result<Self, Failure> {
        let known_method = self.request().known_method;
        match known_method.and_then(|method| method.name_key) {
            Some(key) => self.with_param(key, name),
            None => Err(format!("{} has no name to change", self.method()).into()),
        }
    }

    /// The same call with one of its `params` set, such as a list's `cursor`.
    ///
    /// # Errors
    ///
    /// If `value` cannot be written as JSON.
    pub fn with_param(&self, key: &str, value: impl Serialize) -> Result<Self, Failure> {
        let request = self.request();
        let params = ObjectWriter::new()
            .extend_without(&request.params, &[key])
            .raw(key, &RawJson::encode(&value)?)
            .finish();
        let json = Message::encode_request(request.id(), request.method(), Some(&params));
        let rewritten = Rewritten {
            request: Request::read(Message::from_json(json)?),
            arguments: OnceLock::new(),
        };
        Ok(Self {
            inner: self.inner.clone(),
            rewritten: Some(Arc::new(rewritten)),
        })
    }
}
