//! Writes a request: its JSON, and the headers that repeat parts of it.

use http::{HeaderMap, HeaderValue};
use mcp_testkit_core::{
    Message, RawJson,
    json::ObjectWriter,
    method::Method,
    model::LogLevel,
    wire::{headers, meta},
};

use super::tools::ToolCache;

/// What the client adds to a request's `_meta`.
pub(super) struct RequestMeta<'a> {
    /// What every request of a stateless session carries.
    pub(super) session: Option<&'a RawJson>,
    pub(super) asks_for_progress: bool,
    pub(super) log_level: Option<LogLevel>,
}

impl RequestMeta<'_> {
    /// The object for the request `id`, or `None` if there is nothing to add.
    fn to_json(&self, id: &RawJson) -> Option<RawJson> {
        if !self.asks_for_progress && self.log_level.is_none() {
            return self.session.cloned();
        }
        let mut writer = ObjectWriter::new();
        if let Some(session) = self.session {
            writer = writer.extend(session);
        }
        if self.asks_for_progress {
            writer = writer.raw(meta::PROGRESS_TOKEN, id);
        }
        if let Some(level) = self.log_level {
            writer = writer.string(meta::LOG_LEVEL, level.as_str());
        }
        Some(writer.finish())
    }
}

/// What the user has asked for by writing a request's `_meta` by hand.
#[derive(Default)]
pub(super) struct MetaByHand {
    pub(super) progress_token: Option<RawJson>,
    pub(super) log_level: Option<LogLevel>,
}

impl MetaByHand {
    pub(super) fn of(params: Option<&RawJson>) -> Self {
        // Searching the text is far quicker than walking the members, and nearly always enough.
        let params = params.filter(|params| params.as_str().contains("_meta"));
        let Some(own_meta) = params.and_then(|params| params.get("_meta")) else {
            return Self::default();
        };
        let log_level = own_meta.get(meta::LOG_LEVEL);
        Self {
            progress_token: own_meta.get(meta::PROGRESS_TOKEN),
            // A server may make anything of a level that does not exist.
            log_level: log_level.map(|level| level.decode().unwrap_or(LogLevel::Debug)),
        }
    }
}

/// The request, on one line.
pub(super) fn request(
    id: u64,
    method: &str,
    params: Option<&RawJson>,
    meta: &RequestMeta<'_>,
) -> RawJson {
    let id = RawJson::encode(&id).expect("a number always serializes");
    let no_params = RawJson::EMPTY_OBJECT;
    let object = params.unwrap_or(&no_params);
    // Parameters that are no object are a tester's deliberate mistake, and go as they are.
    if object.is_object()
        && let Some(meta) = meta.to_json(&id)
    {
        const PUNCTUATION_BYTES: usize = 16;
        let params_bytes = object.as_str().len() + meta.as_str().len() + PUNCTUATION_BYTES;
        return Message::envelope(Some(&id), params_bytes)
            .string("method", method)
            .object("params", |writer| write_with_meta(writer, object, &meta))
            .finish()
            .on_one_line();
    }
    Message::encode_request(Some(&id), method, params).on_one_line()
}

/// Writes the members of `params`, and `meta` as their `_meta`. Where the caller has given a
/// `_meta` too, the caller's keys win.
fn write_with_meta(writer: ObjectWriter, params: &RawJson, meta: &RawJson) -> ObjectWriter {
    let Some(own_meta) = params.get("_meta") else {
        return writer.extend(params).raw("_meta", meta);
    };
    let own_keys: Vec<_> = own_meta.members().map(|(key, _)| key).collect();
    let own_keys: Vec<&str> = own_keys.iter().map(AsRef::as_ref).collect();
    let merged = ObjectWriter::new()
        .extend_without(meta, &own_keys)
        .extend(&own_meta)
        .finish();
    writer
        .extend_without(params, &["_meta"])
        .raw("_meta", &merged)
}

/// Adds the headers in which stateless HTTP repeats a request's method and name, so that a proxy
/// need not read the body. With `tools`, it also adds the arguments that the tool wants there.
pub(super) fn mirror_in_headers(
    method: &str,
    params: Option<&RawJson>,
    tools: Option<&ToolCache>,
    headers: &mut HeaderMap,
) {
    let known = Method::find(method);
    let value = match known {
        Some(known) => HeaderValue::from_static(known.name),
        None => headers::encode_value(method),
    };
    headers.insert(headers::METHOD, value);
    if let Some(known) = known
        && known.has_name_header
        && let Some(params) = params
        && let Some(name) = known.name_key.and_then(|key| params.get(key))
    {
        let name = name.string().unwrap_or_default();
        headers.insert(headers::NAME, headers::encode_value(&name));
        if known.has_param_headers
            && let Some(tools) = tools
        {
            tools.mirror_arguments(&name, params, headers);
        }
    }
}
