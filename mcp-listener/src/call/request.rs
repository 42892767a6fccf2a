//! Cutting a request into the parts that the protocol looks at.

use mcp_testkit_core::{
    Message, RawJson,
    method::{self, Method},
    model::LogLevel,
    wire::meta,
};

/// A request or notification of a client. Reading one never fails and judges nothing.
pub(crate) struct Request {
    pub(crate) message: Message,
    /// What the method table knows of its method.
    pub(crate) known_method: Option<&'static Method>,
    /// Always an object; it is empty if the message has none.
    pub(crate) params: RawJson,
    /// The name of the tool or prompt, or the URI of the resource.
    pub(crate) name: Option<String>,
    /// Always an object; it is empty if the message has none.
    pub(crate) arguments: RawJson,
    pub(crate) meta: Meta,
    /// Whether it carries answers or state from an earlier round of questions.
    pub(crate) is_later_round: bool,
    pub(crate) not_an_object: Option<Box<NotAnObject>>,
}

/// The `params` or `arguments` of a request, where the client sent something else than an object.
pub(crate) struct NotAnObject {
    pub(crate) key: &'static str,
    pub(crate) value: RawJson,
}

/// The members of `_meta` that the protocol defines. A null counts as absent.
#[derive(Default)]
pub(crate) struct Meta {
    pub(crate) version: Option<RawJson>,
    pub(crate) capabilities: Option<RawJson>,
    pub(crate) client_info: Option<RawJson>,
    pub(crate) progress_token: Option<RawJson>,
    pub(crate) log_level: Option<LogLevel>,
}

impl Request {
    pub(crate) fn read(message: Message) -> Self {
        let known_method = message.method().and_then(Method::find);
        let name_key = known_method.and_then(|method| method.name_key);
        let mut not_an_object = None;
        let params = object_or_empty("params", message.params().cloned(), &mut not_an_object);

        let mut name = None;
        let mut arguments = None;
        let mut meta = Meta::default();
        let mut is_later_round = false;
        for (key, value) in params.members() {
            match &*key {
                "_meta" => meta = Meta::read(&value),
                "arguments" if name_key.is_some() => arguments = Some(value),
                "inputResponses" | "requestState" if !value.is_null() => is_later_round = true,
                key if Some(key) == name_key => name = value.string().map(Into::into),
                _ => {}
            }
        }
        // The answers to a task are no round of a call.
        is_later_round &= message.method() != Some(method::UPDATE_TASK);
        let arguments = object_or_empty("arguments", arguments, &mut not_an_object);
        Self {
            message,
            known_method,
            params,
            name,
            arguments,
            meta,
            is_later_round,
            not_an_object,
        }
    }

    pub(crate) fn method(&self) -> &str {
        self.message.method().unwrap_or_default()
    }

    pub(crate) fn id(&self) -> Option<&RawJson> {
        self.message.id()
    }

    pub(crate) fn is_notification(&self) -> bool {
        self.id().is_none()
    }

    /// One of the parameters, unless it is absent or null.
    pub(crate) fn param(&self, key: &str) -> Option<RawJson> {
        self.params.get(key).filter(|value| !value.is_null())
    }
}

/// Gives `value` if it is an object, and an empty one otherwise. Any other value goes in `wrong`.
fn object_or_empty(
    key: &'static str,
    value: Option<RawJson>,
    wrong: &mut Option<Box<NotAnObject>>,
) -> RawJson {
    match value {
        Some(value) if value.is_object() => value,
        Some(value) => {
            *wrong = Some(Box::new(NotAnObject { key, value }));
            RawJson::EMPTY_OBJECT
        }
        None => RawJson::EMPTY_OBJECT,
    }
}

impl Meta {
    fn read(json: &RawJson) -> Self {
        let mut found = Self::default();
        for (key, value) in json.members().filter(|(_, value)| !value.is_null()) {
            match &*key {
                meta::PROTOCOL_VERSION => found.version = Some(value),
                meta::CLIENT_CAPABILITIES => found.capabilities = Some(value),
                meta::CLIENT_INFO => found.client_info = Some(value),
                meta::PROGRESS_TOKEN => found.progress_token = Some(value),
                meta::LOG_LEVEL => found.log_level = value.decode().ok(),
                _ => {}
            }
        }
        found
    }
}
