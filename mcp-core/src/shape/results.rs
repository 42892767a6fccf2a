//! The shapes of results, and of the errors that the protocol defines.

use super::{
    grammar::{Field, Fields, Shape, Shape::*, optional, required},
    parts::{
        CLIENT_CAPABILITIES, CONTENT_BLOCK, IMPLEMENTATION, PLAIN_META, PROMPT, RESOURCE,
        RESOURCE_CONTENTS, RESOURCE_TEMPLATE, ROLE, SERVER_CAPABILITIES, TEXTS, TOOL, TOOL_OUTPUT,
        TRACE_CONTEXT,
    },
    questions,
    tasks::{DETAILS, TASK},
};
use crate::{
    method,
    revision::Revision::{self, V2025_11_25, V2026_07_28},
    rules::server,
    wire::{RpcError, meta},
};

const MAX_COMPLETIONS: usize = 100;

/// The shape of the final result of `method`. An extension's method gets what all results share.
pub(super) fn of(method: &str, revision: Revision) -> &'static Shape {
    match method {
        // A tool's call is all that a server can run as a task.
        method::CALL_TOOL | method::TASK_RESULT => &CALL_TOOL,
        method::GET_TASK => &TASK_STATE,
        method::CANCEL_TASK if revision.has_core_tasks() => &TASK_STATE,
        method::LIST_TASKS => &LIST_TASKS,
        method::GET_PROMPT => &GET_PROMPT,
        method::READ_RESOURCE => &READ_RESOURCE,
        method::LIST_TOOLS => &LIST_TOOLS,
        method::LIST_PROMPTS => &LIST_PROMPTS,
        method::LIST_RESOURCES => &LIST_RESOURCES,
        method::LIST_RESOURCE_TEMPLATES => &LIST_RESOURCE_TEMPLATES,
        method::COMPLETE => &COMPLETE,
        method::INITIALIZE => &INITIALIZE,
        method::DISCOVER => &DISCOVER,
        method::LISTEN => &LISTEN,
        method::ELICIT => &questions::ELICITATION_ANSWER,
        method::CREATE_MESSAGE => &questions::SAMPLING_ANSWER,
        method::LIST_ROOTS => &questions::ROOTS_ANSWER,
        _ => &ANY_RESULT,
    }
}

/// The shape of an error with `code`, if `revision` demands more of it than a code and a message.
pub(super) fn of_error(code: i64, revision: Revision) -> Option<&'static Shape> {
    match code {
        RpcError::UNSUPPORTED_REVISION if revision.is_stateless() => Some(&UNSUPPORTED_REVISION),
        RpcError::MISSING_CAPABILITY if revision.is_stateless() => Some(&MISSING_CAPABILITY),
        RpcError::URL_ELICITATION_REQUIRED if revision == V2025_11_25 => {
            Some(&ELICITATIONS_REQUIRED)
        }
        _ => None,
    }
}

const SERVER_INFO: Field = optional(meta::SERVER_INFO, &IMPLEMENTATION);
const RESULT_TYPE: Field = required("resultType", &Text)
    .since(V2026_07_28)
    .under(server::RESULT_TYPE);
const RESULT: Fields = &[
    RESULT_TYPE,
    optional("_meta", &PLAIN_META).until(V2025_11_25),
    optional("_meta", &Meta(&[&[SERVER_INFO], TRACE_CONTEXT])).since(V2026_07_28),
];
const CACHE_HINTS: Fields = &[
    required("ttlMs", &Count)
        .since(V2026_07_28)
        .under(server::CACHE_HINTS),
    required("cacheScope", &Choice(&["public", "private"]))
        .since(V2026_07_28)
        .under(server::CACHE_HINTS),
];
const PAGE: Fields = &[optional("nextCursor", &Text)];
const SERVER_DESCRIPTION: Fields = &[
    required("capabilities", &SERVER_CAPABILITIES),
    optional("instructions", &Text),
];

pub(super) const ANY_RESULT: Shape = Object(&[RESULT]);
pub(super) const INPUT_REQUIRED: Shape = Object(&[
    RESULT,
    &[
        optional("inputRequests", &MapOf(&questions::QUESTION)),
        optional("requestState", &Text),
    ],
]);

const CALL_TOOL: Shape = Object(&[TOOL_OUTPUT, RESULT]);
/// The shape of the result that says a task has begun.
pub(super) fn of_new_task(revision: Revision) -> &'static Shape {
    const NESTED: Shape = Object(&[RESULT, &[required("task", &Object(&[TASK]))]]);
    if revision.has_core_tasks() {
        &NESTED
    } else {
        &TASK_STATE
    }
}

const TASK_STATE: Shape = Object(&[RESULT, TASK, DETAILS]);
const LIST_TASKS: Shape = Object(&[
    RESULT,
    PAGE,
    &[required("tasks", &ListOf(&Object(&[TASK])))],
]);

const PROMPT_MESSAGE: Shape =
    Object(&[&[required("role", &ROLE), required("content", &CONTENT_BLOCK)]]);
const GET_PROMPT: Shape = Object(&[
    RESULT,
    &[
        required("messages", &ListOf(&PROMPT_MESSAGE)),
        optional("description", &Text),
    ],
]);
const READ_RESOURCE: Shape = Object(&[
    RESULT,
    CACHE_HINTS,
    &[required("contents", &ListOf(&RESOURCE_CONTENTS))],
]);

const TOOLS: Fields = &[required("tools", &ListOf(&TOOL))];
const PROMPTS: Fields = &[required("prompts", &ListOf(&PROMPT))];
const RESOURCES: Fields = &[required("resources", &ListOf(&RESOURCE))];
const TEMPLATES: Fields = &[required("resourceTemplates", &ListOf(&RESOURCE_TEMPLATE))];
const LIST_TOOLS: Shape = Object(&[RESULT, CACHE_HINTS, PAGE, TOOLS]);
const LIST_PROMPTS: Shape = Object(&[RESULT, CACHE_HINTS, PAGE, PROMPTS]);
const LIST_RESOURCES: Shape = Object(&[RESULT, CACHE_HINTS, PAGE, RESOURCES]);
const LIST_RESOURCE_TEMPLATES: Shape = Object(&[RESULT, CACHE_HINTS, PAGE, TEMPLATES]);

const COMPLETION: Shape = Object(&[&[
    required("values", &ShortListOf(&Text, MAX_COMPLETIONS)),
    optional("total", &Integer),
    optional("hasMore", &Boolean),
]]);
const COMPLETE: Shape = Object(&[RESULT, &[required("completion", &COMPLETION)]]);

const INITIALIZE: Shape = Object(&[
    RESULT,
    SERVER_DESCRIPTION,
    &[
        required("protocolVersion", &Text),
        required("serverInfo", &IMPLEMENTATION),
    ],
]);
const DISCOVER: Shape = Object(&[
    RESULT,
    CACHE_HINTS,
    SERVER_DESCRIPTION,
    &[required("supportedVersions", &TEXTS)],
]);
const LISTEN_META: Shape = Meta(&[
    &[required(meta::SUBSCRIPTION_ID, &Id), SERVER_INFO],
    TRACE_CONTEXT,
]);
const LISTEN: Shape = Object(&[&[RESULT_TYPE, required("_meta", &LISTEN_META)]]);

pub(super) const ANY_ERROR: Shape =
    Object(&[&[required("code", &Integer), required("message", &Text)]]);
const REVISIONS: Shape = Object(&[&[required("requested", &Text), required("supported", &TEXTS)]]);
const UNSUPPORTED_REVISION: Shape = Object(&[&[required("data", &REVISIONS)]]);
const CAPABILITIES: Shape = Object(&[&[required("requiredCapabilities", &CLIENT_CAPABILITIES)]]);
const MISSING_CAPABILITY: Shape = Object(&[&[required("data", &CAPABILITIES)]]);
const ELICITATIONS: Shape = Object(&[&[required(
    "elicitations",
    &ListOf(&questions::URL_ELICITATION),
)]]);
const ELICITATIONS_REQUIRED: Shape = Object(&[&[required("data", &ELICITATIONS)]]);
