//! The rules that both a client and a server can break.

rules! { Either:
    INVALID_MESSAGE = "invalid-message", MESSAGES,
        "Each message is JSON-RPC in UTF-8, and an error has an integer code and a message.";
    JSONRPC_VERSION = "jsonrpc-version", MESSAGES,
        "Each message has `\"jsonrpc\": \"2.0\"`.";
    BATCH = "batch", MESSAGES,
        "Batches are sent only in 2025-03-26, and never hold `initialize`.";
    REQUEST_ID = "request-id", MESSAGES,
        "A request has an id that is a string or an integer, and a notification has none.";
    DUPLICATE_ID = "duplicate-id", MESSAGES,
        "A request's id is new in its session, or in the stateless era among those in flight.";
    RESPONSE_ID = "response-id", MESSAGES,
        "A response has exactly the id of its request.";
    DUPLICATE_RESPONSE = "duplicate-response", MESSAGES,
        "A request gets one response.";
    RESULT_AND_ERROR = "result-and-error", MESSAGES,
        "A response has a result or an error, not both.";
    ERROR_CODE = "error-code", ERROR_CODES,
        "An error in the stateless era has no code that is reserved or retired.";
    ERROR_DATA = "error-data", SCHEMA,
        "An error with one of the protocol's own codes has the `data` that belongs to it.";
    PARAMS = "params", SCHEMA,
        "The parameters of a request or notification have the shape that the revision gives them.";
    MALFORMED_RESULT = "malformed-result", SCHEMA,
        "A result or an answer has the shape that the revision gives it.";
    META_KEY = "meta-key", META,
        "The keys of `_meta` and the names of extensions have the prescribed form.";
    TRACE_CONTEXT = "trace-context", META,
        "In the stateless era, `traceparent` in `_meta` follows W3C Trace Context.";
    URI = "uri", RESOURCES,
        "What is offered as a URI has a scheme, and no character that RFC 3986 forbids.";
    BASE64 = "base64", RESOURCES,
        "The data of an image, a sound or a blob is Base64.";
    MIME_TYPE = "mime-type", PROMPTS,
        "An image or a sound has a MIME type of the form `type/subtype`.";
    REMOVED_METHOD = "removed-method", SCHEMA,
        "A method of the protocol is sent only in a revision that has it, and by its own party.";
    UNDECLARED_CAPABILITY = "undeclared-capability", CAPABILITIES,
        "Only capabilities that were declared are used.";
    PROGRESS = "progress", PROGRESS,
        "Progress increases with each notification.";
    PROGRESS_TOKEN = "progress-token", PROGRESS,
        "Progress names the token of a request in flight, and no two such requests share one.";
    CANCELLATION = "cancellation", CANCELLATION,
        "A cancellation names a request that its sender may cancel.";
    PING = "ping", PING,
        "A ping is answered with an empty result.";
    CONTENT_TYPE = "content-type", HTTP_POST,
        "Messages over HTTP are sent as `application/json`, or as an event stream.";
    CURSOR = "cursor", PAGINATION,
        "A server's cursor leads on to new items, and a client sends only cursors that it got.";
    RELATED_TASK = "related-task", TASKS,
        "In 2025-11-25, the result of a task and the answers to its questions name it in `_meta`.";
}
