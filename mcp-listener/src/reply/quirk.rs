//! Oddities of a whole server.

use serde::Deserialize;

/// An oddity of the server as a whole. A [`Fault`](crate::Fault), by contrast, belongs to one call.
///
/// ```
/// use mcp_testkit_listener::{Listener, Quirk};
///
/// let server = Listener::builder().quirk(Quirk::GetStatus(405)).start().unwrap();
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Quirk {
    /// The optional GET stream of Streamable HTTP is answered with this status.
    GetStatus(u16),
    /// The optional GET stream of Streamable HTTP is never answered.
    GetHangs,
    /// `/mcp` is redirected to `/mcp/` with this status.
    RedirectToSlash(u16),
    /// HTTP+SSE announces its endpoint relative to the stream's own URL.
    RelativeEndpoint,
    /// HTTP+SSE announces its endpoint without the path prefix, as behind a proxy.
    UnprefixedEndpoint,
    /// HTTP+SSE announces its endpoint under this origin.
    EndpointAt(String),
    /// HTTP+SSE announces no endpoint.
    NoEndpoint,
}
