//! Finding the endpoint and the transport that a path belongs to.

use std::sync::Arc;

use mcp_testkit_core::TransportKind;

use super::sse;
use crate::{hooks::Route, pipeline::Engine, shared::Options};

/// The most path segments that the prefix of a nested endpoint is looked for in.
const MAX_PREFIX_SEGMENTS: usize = 16;

/// Where a request goes.
pub(super) struct Destination {
    pub(super) engine: Arc<Engine>,
    /// The path under which that endpoint is reached from outside.
    pub(super) prefix: String,
    pub(super) target: Target,
    /// The host's route for the path, if MCP is not served there.
    pub(super) route: Option<Arc<dyn Route>>,
}

/// What an endpoint serves at a path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    /// Streamable HTTP.
    Mcp,
    /// The stream of HTTP+SSE.
    SseStream,
    /// The place where an HTTP+SSE client posts its messages.
    SseMessages,
    /// Nothing, unless a route or the authenticator has a page there.
    Other,
}

impl Destination {
    /// `host_prefix` is the path under which a host's own server has put `engine`.
    pub(super) fn find(mut engine: Arc<Engine>, host_prefix: &str, path: &str) -> Self {
        // Some routers take the prefix off, and some leave it.
        let mut path = match path.strip_prefix(host_prefix) {
            Some(rest) if rest.starts_with('/') => rest,
            _ => path,
        };
        let mut prefix = host_prefix.to_owned();
        while let Some((nested, nested_prefix)) = find_nested(&engine, path) {
            engine = nested;
            prefix.push_str(nested_prefix);
            path = &path[nested_prefix.len()..];
        }
        let target = Target::at(path, &engine.shared.options);
        let route = match target {
            Target::Other => find_route(&engine, path),
            _ => None,
        };
        Self {
            engine,
            prefix,
            target,
            route,
        }
    }
}

/// The nested endpoint with the longest prefix of `path`, and that prefix.
fn find_nested<'a>(engine: &Engine, path: &'a str) -> Option<(Arc<Engine>, &'a str)> {
    let nested = engine.nested.read();
    if nested.is_empty() {
        return None;
    }
    let mut longest = None;
    for (end, _) in path.match_indices('/').skip(1).take(MAX_PREFIX_SEGMENTS) {
        if let Some(owner) = nested.get(&path[..end]) {
            longest = Some((owner.engine.clone(), &path[..end]));
        }
    }
    longest
}

/// The route with the longest prefix of `path`.
fn find_route(engine: &Engine, path: &str) -> Option<Arc<dyn Route>> {
    let covers = |prefix: &str| {
        path.strip_prefix(prefix)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let routes = engine.routes.read();
    let covering = routes.iter().filter(|(prefix, _)| covers(prefix));
    let (_, route) = covering.max_by_key(|(prefix, _)| prefix.len())?;
    Some(route.clone())
}

impl Target {
    fn at(path: &str, options: &Options) -> Self {
        let has_sse = || options.has_http_streams && options.offers_http_sessions();
        match path.trim_end_matches('/') {
            "/mcp" => Self::Mcp,
            path if path == options.sse_path && has_sse() => Self::SseStream,
            sse::MESSAGES_PATH if has_sse() => Self::SseMessages,
            _ => Self::Other,
        }
    }

    pub(super) fn transport(self) -> TransportKind {
        match self {
            Self::Mcp | Self::Other => TransportKind::Http,
            Self::SseStream | Self::SseMessages => TransportKind::Sse,
        }
    }
}
