//! The rules that a client uses only what was offered: capabilities and cursors.

use mcp_testkit_core::{Deviation, Revision, method};

use super::rules;
use crate::{
    call::Request,
    session::{Declared, Fingerprint, Seen, Session},
};

/// The capability that a request needs and that the server did not declare.
pub(crate) fn missing_capability(
    request: &Request,
    declared: Declared,
    revision: Revision,
) -> Option<&'static str> {
    let known = request.known_method?;
    let needed = match known.name {
        method::SUBSCRIBE | method::UNSUBSCRIBE => "resources.subscribe",
        // Completion is older than its capability.
        method::COMPLETE if revision < Revision::V2025_03_26 => return None,
        _ if known.sender != method::Sender::Client => return None,
        _ => known.capability?,
    };
    declared.lacks(needed).then_some(needed)
}

pub(crate) fn undeclared(request: &Request, capability: &str) -> Deviation {
    rules::UNDECLARED_CAPABILITY.broken(format_args!(
        "{} was sent, but the server did not declare {capability}",
        request.method()
    ))
}

/// The deviation of a client that announces a change of its roots, but said that it would not.
pub(crate) fn roots_changed(request: &Request, session: &Session) -> Option<Deviation> {
    if request.method() != method::ROOTS_CHANGED {
        return None;
    }
    let identity = session.identity();
    let flag = identity
        .capabilities
        .as_ref()?
        .pointer("/roots/listChanged");
    if flag.is_some_and(|flag| flag.as_str() == "true") {
        return None;
    }
    Some(rules::UNDECLARED_CAPABILITY.broken(format_args!(
        "{} was sent, but the client did not declare roots.listChanged",
        request.method()
    )))
}

/// Whether the request asks for a page of a list.
pub(crate) fn is_paged(request: &Request) -> bool {
    matches!(
        request.method(),
        method::LIST_TOOLS
            | method::LIST_PROMPTS
            | method::LIST_RESOURCES
            | method::LIST_RESOURCE_TEMPLATES
            | method::LIST_TASKS
    )
}

/// A cursor is good only for the list that it came with.
pub(crate) fn cursor_fingerprint(request: &Request, cursor: &str) -> Fingerprint {
    Fingerprint::of((request.method(), cursor))
}

/// The deviation of a request whose cursor is certainly none of those that were `given`.
pub(crate) fn cursor(request: &Request, given: &Seen) -> Option<Deviation> {
    let cursor = request.param("cursor")?;
    if !given.lacks(cursor_fingerprint(request, &cursor.string()?)) {
        return None;
    }
    let message = format_args!(
        "{} has a cursor that the server never gave",
        request.method()
    );
    Some(
        rules::CURSOR
            .broken(message)
            .at("/params/cursor", "a nextCursor of this list"),
    )
}
