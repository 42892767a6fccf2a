//! Where each revision of the specification treats a topic.

use crate::revision::Revision;

/// A path for each revision, oldest first.
pub(super) type Sections = [&'static str; Revision::ALL.len()];

/// A page that every revision has. The second path, if given, is that of the stateless era.
macro_rules! in_every_revision {
    ($page:literal) => {
        in_every_revision!($page, $page)
    };
    ($page:literal, $stateless_page:literal) => {
        [
            concat!("2024-11-05/", $page),
            concat!("2025-03-26/", $page),
            concat!("2025-06-18/", $page),
            concat!("2025-11-25/", $page),
            concat!("2026-07-28/", $stateless_page),
        ]
    };
}

/// A part of Streamable HTTP, which a connection of 2024-11-05 borrows from the next revision.
macro_rules! streamable_http {
    ($anchor:literal, $stateless_anchor:literal) => {
        [
            concat!("2025-03-26/basic/transports#", $anchor),
            concat!("2025-03-26/basic/transports#", $anchor),
            concat!("2025-06-18/basic/transports#", $anchor),
            concat!("2025-11-25/basic/transports#", $anchor),
            concat!(
                "2026-07-28/basic/transports/streamable-http#",
                $stateless_anchor
            ),
        ]
    };
}

const fn only(section: &'static str) -> Sections {
    [section; Revision::ALL.len()]
}

pub(super) const MESSAGES: Sections = [
    "2024-11-05/basic/messages",
    "2025-03-26/basic#messages",
    "2025-06-18/basic#messages",
    "2025-11-25/basic#messages",
    "2026-07-28/basic#messages",
];
pub(super) const SCHEMA: Sections = [
    "2024-11-05/basic#schema",
    "2025-03-26/basic#schema",
    "2025-06-18/schema",
    "2025-11-25/schema",
    "2026-07-28/schema",
];
pub(super) const META: Sections = [
    "2025-06-18/basic#meta",
    "2025-06-18/basic#meta",
    "2025-06-18/basic#meta",
    "2025-11-25/basic#meta",
    "2026-07-28/basic#meta",
];
pub(super) const ERROR_CODES: Sections = only("2026-07-28/basic#error-codes");

pub(super) const LIFECYCLE: Sections = in_every_revision!("basic/lifecycle", "basic/versioning");
pub(super) const CAPABILITIES: Sections =
    in_every_revision!("basic/lifecycle#capability-negotiation", "basic#meta");
pub(super) const CANCELLATION: Sections = in_every_revision!(
    "basic/utilities/cancellation",
    "basic/patterns/cancellation"
);
pub(super) const PROGRESS: Sections =
    in_every_revision!("basic/utilities/progress", "basic/patterns/progress");
pub(super) const PING: Sections = in_every_revision!("basic/utilities/ping", "changelog");
pub(super) const CHANGES: Sections = in_every_revision!(
    "server/resources#subscriptions",
    "basic/patterns/subscriptions"
);
/// The extension is no part of the specification, which only says where to find it.
pub(super) const TASKS: Sections = [
    "2025-11-25/basic/utilities/tasks",
    "2025-11-25/basic/utilities/tasks",
    "2025-11-25/basic/utilities/tasks",
    "2025-11-25/basic/utilities/tasks",
    "2026-07-28/basic/versioning#extension-negotiation",
];
pub(super) const SUBSCRIPTIONS: Sections = only("2026-07-28/basic/patterns/subscriptions");
pub(super) const ROUNDS: Sections = only("2026-07-28/basic/patterns/mrtr");

pub(super) const STDIO: Sections =
    in_every_revision!("basic/transports#stdio", "basic/transports/stdio");
pub(super) const HTTP_WITH_SSE: Sections = only("2024-11-05/basic/transports#http-with-sse");
pub(super) const HTTP_POST: Sections =
    streamable_http!("sending-messages-to-the-server", "sending-messages");
pub(super) const HTTP_GET: Sections = streamable_http!(
    "listening-for-messages-from-the-server",
    "receiving-messages"
);
pub(super) const HTTP_RESUMPTION: Sections =
    streamable_http!("resumability-and-redelivery", "receiving-messages");
pub(super) const HTTP_SESSIONS: Sections =
    streamable_http!("session-management", "earlier-streamable-http-revisions");
pub(super) const HTTP_METADATA: Sections =
    only("2026-07-28/basic/transports/streamable-http#request-metadata");
pub(super) const HTTP_VERSION_HEADER: Sections = [
    "2025-06-18/basic/transports#protocol-version-header",
    "2025-06-18/basic/transports#protocol-version-header",
    "2025-06-18/basic/transports#protocol-version-header",
    "2025-11-25/basic/transports#protocol-version-header",
    "2026-07-28/basic/transports/streamable-http#protocol-version-header",
];

pub(super) const AUTHORIZATION: Sections = [
    "2025-03-26/basic/authorization",
    "2025-03-26/basic/authorization",
    "2025-06-18/basic/authorization",
    "2025-11-25/basic/authorization",
    "2026-07-28/basic/authorization",
];

pub(super) const DISCOVERY: Sections = only("2026-07-28/server/discover");
pub(super) const TOOLS: Sections = in_every_revision!("server/tools");
pub(super) const RESOURCES: Sections = in_every_revision!("server/resources");
pub(super) const PROMPTS: Sections = in_every_revision!("server/prompts");
pub(super) const LOGGING: Sections = in_every_revision!("server/utilities/logging");
pub(super) const PAGINATION: Sections = in_every_revision!("server/utilities/pagination");
pub(super) const CACHING: Sections = only("2026-07-28/server/utilities/caching");

pub(super) const ROOTS: Sections = in_every_revision!("client/roots");
pub(super) const SAMPLING: Sections = in_every_revision!("client/sampling");
pub(super) const ELICITATION: Sections = [
    "2025-06-18/client/elicitation",
    "2025-06-18/client/elicitation",
    "2025-06-18/client/elicitation",
    "2025-11-25/client/elicitation",
    "2026-07-28/client/elicitation",
];
