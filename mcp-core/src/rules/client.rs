//! The rules that only a client can break.

rules! { Client:
    INITIALIZE = "initialize", LIFECYCLE,
        "A session begins with one `initialize`, which has the shape that the revision gives it.";
    INITIALIZED = "initialized", LIFECYCLE,
        "The handshake ends with `notifications/initialized`, before any request but a ping.";
    REQUEST_META = "request-meta", META,
        "A stateless request names its revision and its capabilities in `_meta`.";
    UNEXPECTED_RESPONSE = "unexpected-response", MESSAGES,
        "A response answers a request of the server.";
    ACCEPT = "accept", HTTP_POST,
        "`Accept` lists JSON and event streams on a POST, and event streams on a GET.";
    VERSION_HEADER = "version-header", HTTP_VERSION_HEADER,
        "Each HTTP request of a session has its revision in `MCP-Protocol-Version`.";
    SESSION_HEADER = "session-header", HTTP_SESSIONS,
        "Each HTTP request of a session has its id in `Mcp-Session-Id`.";
    ENDED_SESSION = "ended-session", HTTP_SESSIONS,
        "A client whose session got a 404 sends no more requests in it.";
    EARLY_RECONNECT = "early-reconnect", HTTP_POST,
        "A stream is resumed only after its `retry` time has passed.";
    MIRRORED_HEADER = "mirrored-header", HTTP_METADATA,
        "A stateless HTTP request repeats its revision, method, name and marked arguments in headers.";
    TOKEN_IN_QUERY = "token-in-query", AUTHORIZATION,
        "An access token is never sent in the query string.";
    PKCE = "pkce", AUTHORIZATION,
        "An authorization request has a PKCE challenge. This needs the mock OAuth server.";
    RESOURCE_PARAMETER = "resource-parameter", AUTHORIZATION,
        "Authorization and token requests name their `resource`. This needs the mock OAuth server.";
    RETRY = "retry", ROUNDS,
        "A request that answers questions has a new id, the answers, and exactly the given state.";
    REFUSED_QUESTION = "refused-question", CAPABILITIES,
        "A client that declared a capability knows the method of its question.";
    FORM_ANSWER = "form-answer", ELICITATION,
        "The values of an accepted form fit the schema that was requested.";
    TOOL_CHOICE = "tool-choice", SAMPLING,
        "A sampled message uses a tool if the request requires one, and none if it forbids them.";
    ROOT_URI = "root-uri", ROOTS,
        "A root is a `file://` URI.";
    INPUT_SCHEMA = "input-schema", TOOLS,
        "Arguments fit the tool's input schema. This needs `check_schemas`.";
    TASK_SUPPORT = "task-support", TASKS,
        "In 2025-11-25, a tool is called as a task if it requires that, and never unless it allows that.";
    TASK_ANSWER = "task-answer", TASKS,
        "`tasks/update` answers only questions that the task has asked.";
}
