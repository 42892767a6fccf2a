//! The shapes of the parameters of requests and notifications.

use super::{
    grammar::{ANY_OBJECT, Field, Fields, Shape, Shape::*, optional, required, tag},
    parts::{
        CLIENT_CAPABILITIES, HANDSHAKE_REQUEST_META, IMPLEMENTATION, LOG_LEVEL, NAMED,
        PROGRESS_TOKEN, TASK_REQUEST, TEXTS, TRACE_CONTEXT, URI,
    },
    questions,
    tasks::{DETAILS, TASK},
};
use crate::{
    method,
    revision::Revision::{V2025_03_26, V2025_06_18, V2026_07_28},
    rules::{client, either},
    wire::meta,
};

/// The shape of the parameters of `method`. An extension's method gets what all messages share.
pub(super) fn of(method: &str, is_notification: bool) -> &'static Shape {
    match method {
        method::CALL_TOOL => &CALL_TOOL,
        method::GET_PROMPT => &GET_PROMPT,
        method::READ_RESOURCE => &READ_RESOURCE,
        method::LIST_TOOLS
        | method::LIST_PROMPTS
        | method::LIST_RESOURCES
        | method::LIST_RESOURCE_TEMPLATES
        | method::LIST_TASKS => &LIST,
        method::GET_TASK | method::TASK_RESULT | method::CANCEL_TASK => &ABOUT_TASK,
        method::UPDATE_TASK => &UPDATE_TASK,
        method::TASK_STATUS | method::TASK_CHANGED => &TASK_CHANGED,
        method::COMPLETE => &COMPLETE,
        method::INITIALIZE => &INITIALIZE,
        method::SET_LOG_LEVEL => &SET_LOG_LEVEL,
        method::SUBSCRIBE | method::UNSUBSCRIBE => &SUBSCRIBE,
        method::LISTEN => &LISTEN,
        method::ELICIT => &questions::ELICIT,
        method::CREATE_MESSAGE => &questions::CREATE_MESSAGE,
        method::LIST_ROOTS => &questions::LIST_ROOTS,
        method::CANCELLED => &CANCELLED,
        method::PROGRESS => &PROGRESS,
        method::LOG_MESSAGE => &LOG_MESSAGE,
        method::RESOURCE_UPDATED => &RESOURCE_UPDATED,
        method::LISTEN_ACKNOWLEDGED => &LISTEN_ACKNOWLEDGED,
        method::ELICITATION_COMPLETE => &ELICITATION_COMPLETE,
        _ if is_notification => &ANY_NOTIFICATION,
        _ => &ANY_REQUEST,
    }
}

const STATELESS_META: Shape = Meta(&[
    &[
        required(meta::PROTOCOL_VERSION, &Text),
        required(meta::CLIENT_CAPABILITIES, &CLIENT_CAPABILITIES),
        optional(meta::CLIENT_INFO, &IMPLEMENTATION),
        optional(meta::LOG_LEVEL, &LOG_LEVEL),
    ],
    PROGRESS_TOKEN,
    TRACE_CONTEXT,
]);
const REQUEST: Fields = &[
    HANDSHAKE_REQUEST_META,
    required("_meta", &STATELESS_META)
        .since(V2026_07_28)
        .under(client::REQUEST_META),
];
/// What a request adds when it is sent again after questions.
const LATER_ROUND: Fields = &[
    optional("inputResponses", &MapOf(&questions::ANSWER)).since(V2026_07_28),
    optional("requestState", &Text).since(V2026_07_28),
];
const STRING_ARGUMENTS: Field = optional("arguments", &MapOf(&Text));
/// A client repeats a URI that the server gave it, so its format is not held against the client.
const REQUESTED_URI: Field = required("uri", &Text);

const ANY_REQUEST: Shape = Object(&[REQUEST]);
const CALL_TOOL: Shape = Object(&[
    &[
        required("name", &Text),
        optional("arguments", &ANY_OBJECT),
        TASK_REQUEST,
    ],
    REQUEST,
    LATER_ROUND,
]);
const GET_PROMPT: Shape = Object(&[
    &[required("name", &Text), STRING_ARGUMENTS],
    REQUEST,
    LATER_ROUND,
]);
const READ_RESOURCE: Shape = Object(&[&[REQUESTED_URI], REQUEST, LATER_ROUND]);
const LIST: Shape = Object(&[REQUEST, &[optional("cursor", &Text)]]);
const TASK_ID: Field = required("taskId", &Text);
const ABOUT_TASK: Shape = Object(&[REQUEST, &[TASK_ID]]);
const UPDATE_TASK: Shape = Object(&[
    REQUEST,
    &[
        TASK_ID,
        required("inputResponses", &MapOf(&questions::ANSWER)),
    ],
]);
const SUBSCRIBE: Shape = Object(&[REQUEST, &[REQUESTED_URI]]);
const SET_LOG_LEVEL: Shape = Object(&[REQUEST, &[required("level", &LOG_LEVEL)]]);
const INITIALIZE: Shape = Object(&[
    REQUEST,
    &[
        required("protocolVersion", &Text),
        required("capabilities", &CLIENT_CAPABILITIES),
        required("clientInfo", &IMPLEMENTATION),
    ],
]);

const COMPLETION_TARGET: Shape = Tagged(
    "type",
    &[
        tag("ref/prompt", &Object(&[NAMED])),
        tag("ref/resource", &Object(&[&[REQUESTED_URI]])),
    ],
);
const COMPLETE: Shape = Object(&[
    REQUEST,
    &[
        required("ref", &COMPLETION_TARGET),
        required(
            "argument",
            &Object(&[&[required("name", &Text), required("value", &Text)]]),
        ),
        optional("context", &Object(&[&[STRING_ARGUMENTS]])).since(V2025_06_18),
    ],
]);

const SUBSCRIPTION_FILTER: Field = required(
    "notifications",
    &Object(&[&[
        optional("toolsListChanged", &Boolean),
        optional("promptsListChanged", &Boolean),
        optional("resourcesListChanged", &Boolean),
        optional("resourceSubscriptions", &TEXTS),
    ]]),
);
const LISTEN: Shape = Object(&[REQUEST, &[SUBSCRIPTION_FILTER]]);

const NOTIFICATION_META: Shape = Meta(&[
    &[optional(meta::SUBSCRIPTION_ID, &Id).since(V2026_07_28)],
    TRACE_CONTEXT,
]);
const NOTIFICATION: Fields = &[optional("_meta", &NOTIFICATION_META)];

const ANY_NOTIFICATION: Shape = Object(&[NOTIFICATION]);
const CANCELLED: Shape = Object(&[
    NOTIFICATION,
    &[
        // The schema of 2025-11-25 makes it optional, but its text requires it outside tasks.
        required("requestId", &Id),
        optional("reason", &Text),
    ],
]);
const PROGRESS: Shape = Object(&[
    NOTIFICATION,
    &[
        required("progressToken", &Id),
        required("progress", &Number).under(either::PROGRESS),
        optional("total", &Number),
        optional("message", &Text).since(V2025_03_26),
    ],
]);
const LOG_MESSAGE: Shape = Object(&[
    NOTIFICATION,
    &[
        required("level", &LOG_LEVEL),
        required("data", &Any),
        optional("logger", &Text),
    ],
]);
const TASK_CHANGED: Shape = Object(&[NOTIFICATION, TASK, DETAILS]);
const RESOURCE_UPDATED: Shape = Object(&[NOTIFICATION, &[required("uri", &URI)]]);
const LISTEN_ACKNOWLEDGED: Shape = Object(&[NOTIFICATION, &[SUBSCRIPTION_FILTER]]);
const ELICITATION_COMPLETE: Shape = Object(&[&[required("elicitationId", &Text)]]);
