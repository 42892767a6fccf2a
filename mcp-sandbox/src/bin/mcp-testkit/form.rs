//! The `--answer` flag, which fills in the forms that a server shows during a call.

use mcp_testkit_client::{
    Arguments, Handler, Masker, RpcError, async_trait,
    model::{Answer, Capabilities, Question, QuestionKind, Tool},
};
use serde_json::json;

use crate::{failure::Failure, notes::print_note, suggestions};

/// How much of a form's message is shown.
const MAX_MESSAGE_CHARS: usize = 500;

/// What every form is answered with.
pub(crate) enum FormAnswer {
    Accept(Arguments),
    Decline,
    Cancel,
}

impl FormAnswer {
    pub(crate) fn parse(words: &[String]) -> Result<Self, Failure> {
        let only_word = words.first().filter(|_| words.len() == 1);
        Ok(
            match only_word.map(|word| word.trim().to_lowercase()).as_deref() {
                Some("accept") => Self::Accept(Arguments::default()),
                Some("decline") => Self::Decline,
                Some("cancel") => Self::Cancel,
                _ => Self::Accept(Arguments::parse_any_text(words)?),
            },
        )
    }
}

#[async_trait]
impl Handler for FormAnswer {
    async fn answer(&self, question: Question) -> Result<Answer, RpcError> {
        if question.kind() != Some(QuestionKind::Elicitation) {
            return Err(RpcError::method_not_found(question.method()));
        }
        let message = question.params()["message"].as_str().unwrap_or_default();
        let message = Masker::new().excerpt(message.as_bytes(), MAX_MESSAGE_CHARS);
        print_note(format_args!("form: {message}"));
        let values = match self {
            Self::Accept(values) => values,
            Self::Decline => return Ok(Answer::decline()),
            Self::Cancel => return Ok(Answer::cancel()),
        };
        // A form's fields take their types as a tool's arguments do.
        let schema = &question.params()["requestedSchema"];
        let content = values.for_tool(&Tool::new("form").with_input_schema(schema.clone()));
        for hint in suggestions::misspelt_members(&content, schema, "the form has no field") {
            print_note(format_args!("note: {hint}"));
        }
        let content = content
            .decode()
            .map_err(|error| RpcError::internal(error.to_string()))?;
        Ok(Answer::accept(content))
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::new().with(QuestionKind::Elicitation.capability(), json!({}))
    }
}
