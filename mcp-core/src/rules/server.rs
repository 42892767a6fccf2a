//! The rules that only a server can break.

rules! { Server:
    STDOUT_NOISE = "stdout-noise", STDIO,
        "Standard output holds nothing but messages.";
    MISSING_RESPONSE = "missing-response", HTTP_POST,
        "The HTTP response to a request holds its JSON-RPC response.";
    NOTIFICATION_STATUS = "notification-status", HTTP_POST,
        "A notification or an answer is accepted with 202 and no body.";
    ERROR_STATUS = "error-status", HTTP_METADATA,
        "In the stateless era, an error comes with the HTTP status that belongs to its code.";
    GET_STATUS = "get-status", HTTP_GET,
        "A GET is answered with an event stream or with 405.";
    GET_RESPONSE = "get-response", HTTP_GET,
        "A response comes on a GET stream only when that resumes the stream of its request.";
    EVENT_ID = "event-id", HTTP_RESUMPTION,
        "The ids of events are unique within a session.";
    SESSION_ID = "session-id", HTTP_SESSIONS,
        "A session's id has only visible ASCII characters.";
    ENDPOINT_EVENT = "endpoint-event", HTTP_WITH_SSE,
        "The stream of HTTP+SSE announces where messages are to be posted.";
    MISSING_METHOD = "missing-method", DISCOVERY,
        "A stateless server answers discovery, and the list method of each capability it declares.";
    RESULT_TYPE = "result-type", MESSAGES,
        "In the stateless era, a result has a `resultType` that the client knows.";
    CACHE_HINTS = "cache-hints", CACHING,
        "A cacheable result has `ttlMs` and `cacheScope`, with one scope for all pages of a list.";
    SERVER_REQUEST = "server-request", ROUNDS,
        "A stateless server sends no requests.";
    INPUT_REQUIRED = "input-required", ROUNDS,
        "Only a tool call, a prompt or a read gets questions or a state, and no key twice.";
    UNASKED_LOG = "unasked-log", LOGGING,
        "In the stateless era, logs go only to a request that asked, and at its level or above.";
    UNASKED_CHANGE = "unasked-change", CHANGES,
        "A change is announced only to a client that subscribed to it.";
    SUBSCRIPTION = "subscription", SUBSCRIPTIONS,
        "A subscription begins with its acknowledgement, and each of its messages has its id.";
    TOOL_SCHEMA = "tool-schema", TOOLS,
        "A tool's schemas are valid JSON Schema. This needs the `schema` feature.";
    TOOL_HEADERS = "tool-headers", TOOLS,
        "A tool's `x-mcp-header` annotations are valid.";
    OUTPUT_SCHEMA = "output-schema", TOOLS,
        "A tool that has an output schema gives a structured result that fits it.";
    TOOL_RESULTS = "tool-results", SAMPLING,
        "In a sampling request, each use of a tool is followed by its result and nothing else.";
    UNASKED_TASK = "unasked-task", TASKS,
        "A task stands in only for the result of a tool, and only if its client asked for one or has the extension.";
    TASK_STATE = "task-state", TASKS,
        "A task begins, is found, is cancelled and ends as its design says, and keeps its id and its final status.";
    TASK_QUESTION = "task-question", TASKS,
        "A task never uses one key for two questions.";
}
