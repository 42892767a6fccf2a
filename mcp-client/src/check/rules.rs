//! The names of the rules that only a check applies. `docs/check.md` says what each means.

macro_rules! names {
    ($($constant:ident = $name:literal;)*) => {
        $(pub(super) const $constant: &str = $name;)*

        /// The rules of the built-in checks. A finding can also have the name of any
        /// [`Rule`](crate::Rule) of the protocol.
        pub fn rule_names() -> impl Iterator<Item = &'static str> {
            [$($constant),*].into_iter()
        }
    };
}

names! {
    CRASH = "crash";
    HANG = "hang";
    SLOW_CALL = "slow-call";
    LOST_TASK = "lost-task";
    INTERNAL_ERROR = "internal-error";
    STACK_TRACE = "stack-trace";
    INVALID_ACCEPTED = "invalid-accepted";
    LENIENT_INPUT = "lenient-input";
    ERROR_AS_SUCCESS = "error-as-success";
    BREAKS_LATER_CALLS = "breaks-later-calls";
    CONCURRENT_CALLS = "concurrent-calls";
    CHECK_FAILED = "check-failed";

    LIST_FAILS = "list-fails";
    UNREADABLE = "unreadable";
    UNKNOWN_METHOD = "unknown-method";
    UNKNOWN_TOOL = "unknown-tool";
    UNKNOWN_PROMPT = "unknown-prompt";
    UNKNOWN_RESOURCE = "unknown-resource";
    PROMPT_ARGUMENTS = "prompt-arguments";
    BAD_CURSOR = "bad-cursor";
    MALFORMED_JSON = "malformed-json";
    UNSUPPORTED_VERSION = "unsupported-version";
    CLAIMED_REVISION = "claimed-revision";
    FOREIGN_ORIGIN = "foreign-origin";
    MISSING_SESSION = "missing-session";
    DELETED_SESSION = "deleted-session";
    MISMATCHED_HEADER = "mismatched-header";
    UNCLEAN_EXIT = "unclean-exit";

    REPEATED_NAME = "repeated-name";
    TOOL_NAME = "tool-name";
    BAD_EXAMPLE = "bad-example";
    ARRAY_WITHOUT_ITEMS = "array-without-items";
    CHOICE_AT_TOP = "choice-at-top";
    PROPERTY_KEY = "property-key";
    LONG_NAME = "long-name";
    DOTTED_NAME = "dotted-name";
    NO_PROPERTIES = "no-properties";
    TYPE_LIST = "type-list";
    CONST = "const";
    NUMBER_ENUM = "number-enum";
    NO_TYPE = "no-type";
    BOOLEAN_SCHEMA = "boolean-schema";
    UNDEFINED_REQUIRED = "undefined-required";
    REFERENCE = "reference";
    DRAFT_7_OUTPUT = "draft-07-output";
    TOO_MANY_TOOLS = "too-many-tools";
}
