//! Reading a step.

use std::time::Duration;

use mcp_testkit_core::{
    RawJson,
    json::{FileError, Node},
    method,
    model::QuestionKind,
    text,
};

use super::{
    documents::{filled, list},
    reader::Reader,
};
use crate::{
    actions::Parameter,
    scenario::{
        expect::events::EventKind,
        plan::{Answers, Call, Retry, Step},
        values::{cells, template::Template},
    },
};

/// The keys of which a step has exactly one.
const CALLS: &[&str] = &["tool", "resource", "prompt", "method", "action"];
const OPTIONS: &[&str] = &[
    "arguments",
    "server",
    "answers",
    "timeout",
    "retry",
    "think",
    "label",
    "literal",
    "expect",
    "capture",
];
const DEFAULT_RETRY_INTERVAL: Duration = Duration::from_millis(250);

impl Reader<'_> {
    /// The steps in the list `key` of `node`.
    pub(super) fn steps(&mut self, node: &Node, key: &str) -> Result<Vec<Step>, FileError> {
        let steps = list(node, key).iter().map(|step| self.step(step)).collect();
        self.is_literal = false;
        steps
    }

    fn step(&mut self, node: &Node) -> Result<Step, FileError> {
        self.is_literal = node.optional("literal")?.unwrap_or(false);
        let extensions = self.extensions;
        let mut parameters: &[Parameter] = &[];
        let mut step = match node.get("action") {
            Some(action) => {
                let known = extensions.actions.parameters_of(action.text()?);
                parameters = known.ok_or_else(|| self.unknown_action(action))?;
                self.action_step(node, action.text()?.trim(), parameters)?
            }
            None => self.request_step(node)?,
        };
        // An action's own parameter hides the step's key of that name.
        let option = |key| filled(node, key).filter(|_| find_parameter(parameters, key).is_none());
        if let Some(label) = filled(node, "label") {
            step.label = label.text()?.into();
        }
        if let Some(server) = option("server") {
            step.server = self.server_position(server)?;
        }
        if let Some(answers) = option("answers") {
            step.answers = self.answers(answers)?;
        }
        step.timeout = option("timeout").map(read_timeout).transpose()?;
        step.retry = option("retry").map(read_retry).transpose()?;
        step.think = option("think").map(read_think).transpose()?;
        step.expectations = self.expectations(node)?;
        if step.action().is_some() && step.expectations.watches(EventKind::Progress) {
            return Err(node.error("an action has no progress; write the step with \"tool\""));
        }
        Ok(step)
    }

    fn request_step(&self, node: &Node) -> Result<Step, FileError> {
        node.allow_only(&[CALLS, OPTIONS].concat())?;
        let Some((key, value)) = node.one_of(CALLS)? else {
            return Err(node.error(format_args!("a step needs one of {}", CALLS.join(", "))));
        };
        let written = value.text()?.trim();
        if written.is_empty() {
            return Err(value.error("is empty"));
        }
        let arguments = filled(node, "arguments").map(|it| self.arguments(it, key));
        let arguments = arguments.transpose()?;
        let label = match key {
            "tool" => method::CALL_TOOL,
            "resource" => method::READ_RESOURCE,
            "prompt" => method::GET_PROMPT,
            _ => written,
        };
        let (method, name) = match key {
            "method" => (self.template(value)?, None),
            _ => (
                Template::literal(cells::string(label)),
                Some(self.template(value)?),
            ),
        };
        let subject = name.is_some().then(|| written.into());
        let call = Call::Request {
            method,
            name,
            arguments,
        };
        Ok(Step {
            subject,
            ..Step::new(call, label, self.source.locate(node))
        })
    }

    fn arguments(&self, node: &Node, call_key: &str) -> Result<Template, FileError> {
        let template = self.template(node)?;
        if call_key == "resource" {
            return Err(node.error("a resource takes no arguments; put placeholders in its URI"));
        }
        if !node.is_object() && template.sole_name().is_none() {
            return Err(node.error("expected an object, such as { name: Ada }"));
        }
        Ok(template)
    }

    fn unknown_action(&self, node: &Node) -> FileError {
        let names = self.extensions.actions.iter().map(|action| action.name());
        let written = node.text().unwrap_or_default();
        node.error(format_args!(
            "unknown action; {}",
            text::choices(written, "the actions", names)
        ))
    }

    /// The parameters of an action stand beside it, or under `arguments` if none has that name.
    fn action_step(
        &self,
        node: &Node,
        name: &str,
        parameters: &[Parameter],
    ) -> Result<Step, FileError> {
        let mut given = Vec::new();
        for (key, value) in node.members()? {
            if key == "arguments" && find_parameter(parameters, key).is_none() {
                given.extend(value.members()?);
            } else if key != "action"
                && (find_parameter(parameters, key).is_some() || !OPTIONS.contains(&key))
            {
                given.push((key, value));
            }
        }
        let mut values = Vec::new();
        let mut subject = None;
        for (key, value) in given {
            let Some(parameter) = find_parameter(parameters, key) else {
                let known = parameters
                    .iter()
                    .map(Parameter::name)
                    .chain(OPTIONS.iter().copied());
                let choices = text::choices(key, "the keys here", known);
                return Err(value.error(format_args!("unknown key; {choices}")));
            };
            if parameter.name() == "tool" {
                subject = value.as_str().map(Into::into);
            }
            let items = value.items().filter(|_| parameter.is_repeatable());
            for item in items.unwrap_or(std::slice::from_ref(value)) {
                values.push((parameter.name().to_owned(), self.parameter_value(item)?));
            }
        }
        for parameter in parameters {
            let is_given = values.iter().any(|(name, _)| name == parameter.name());
            if parameter.is_required() && parameter.default_value().is_none() && !is_given {
                let (key, help) = (parameter.name(), parameter.help());
                return Err(node.error(format_args!("the key \"{key}\" is missing. {help}")));
            }
        }
        let call = Call::Action {
            name: name.to_owned(),
            values,
        };
        Ok(Step {
            subject,
            ..Step::new(call, name, self.source.locate(node))
        })
    }

    /// A text that holds a JSON object is filled in as one, so that no value can break it.
    fn parameter_value(&self, node: &Node) -> Result<Template, FileError> {
        let template = self.template(node)?;
        match node.as_str().and_then(|text| text.parse::<RawJson>().ok()) {
            Some(json) if json.is_object() && !template.names().is_empty() => {
                Ok(Template::new(json))
            }
            _ => Ok(template),
        }
    }

    fn server_position(&self, node: &Node) -> Result<usize, FileError> {
        let name = node.text()?;
        let position = self
            .servers
            .iter()
            .position(|it| it.as_deref() == Some(name));
        position.ok_or_else(|| {
            let known = self.servers.iter().flatten().map(String::as_str);
            let choices = text::choices(name, "the servers", known);
            node.error(format_args!(
                "no server under \"servers\" has this name; {choices}"
            ))
        })
    }

    pub(super) fn answers(&self, node: &Node) -> Result<Answers, FileError> {
        node.allow_only(&Vec::from_iter(
            QuestionKind::ALL.iter().map(|it| it.capability()),
        ))?;
        let mut answers = Answers::new();
        for &kind in QuestionKind::ALL {
            let Some(written) = node.get(kind.capability()) else {
                continue;
            };
            // A list of roots is one answer. Any other list has an answer for each question.
            let items = written.items().filter(|_| kind != QuestionKind::Roots);
            let items = items.unwrap_or(std::slice::from_ref(written));
            let templates = items.iter().map(|item| self.answer(kind, item));
            answers.push((kind, templates.collect::<Result<_, _>>()?));
        }
        Ok(answers)
    }

    fn answer(&self, kind: QuestionKind, node: &Node) -> Result<Template, FileError> {
        let template = self.template(node)?;
        match kind {
            QuestionKind::Roots => {
                for uri in node.items().unwrap_or(std::slice::from_ref(node)) {
                    uri.text()?;
                }
            }
            _ if node.is_object() || template.sole_name().is_some() => {}
            QuestionKind::Elicitation
                if !matches!(node.as_str(), Some("accept" | "decline" | "cancel")) =>
            {
                return Err(node.error(
                    "expected the form's values as an object, or accept, decline or cancel",
                ));
            }
            _ => _ = node.text()?,
        }
        Ok(template)
    }
}

fn find_parameter<'a>(parameters: &'a [Parameter], key: &str) -> Option<&'a Parameter> {
    parameters
        .iter()
        .find(|it| it.name().eq_ignore_ascii_case(key.trim()))
}

fn read_timeout(node: &Node) -> Result<Duration, FileError> {
    match node.duration()? {
        Duration::ZERO => Err(node.error("must be more than 0")),
        timeout => Ok(timeout),
    }
}

/// Reads a number of further tries, a length of time, or an object with either and the interval.
fn read_retry(node: &Node) -> Result<Retry, FileError> {
    let (mut times, mut time_limit, mut interval) = (None, None, None);
    if node.is_object() {
        node.allow_only(&["times", "for", "every"])?;
        (times, time_limit, interval) = (node.get("times"), node.get("for"), node.get("every"));
    } else if node.as_str().is_some() {
        time_limit = Some(node);
    } else {
        times = Some(node);
    }
    if times.is_none() && time_limit.is_none() {
        return Err(node.error("needs \"times\" or \"for\", so that it ends"));
    }
    Ok(Retry {
        max_retries: times.map_or(Ok(u64::MAX), Node::decode)?,
        time_limit: time_limit.map_or(Ok(Duration::MAX), Node::duration)?,
        interval: interval.map_or(Ok(DEFAULT_RETRY_INTERVAL), Node::duration)?,
    })
}

fn read_think(node: &Node) -> Result<(Duration, Duration), FileError> {
    let (shortest, longest) = match node.items() {
        None => (node.duration()?, node.duration()?),
        Some([shortest, longest]) => (shortest.duration()?, longest.duration()?),
        Some(_) => return Err(node.error("expected a length of time, or two, as in [1s, 3s]")),
    };
    if shortest > longest {
        return Err(node.error("the shorter time comes first"));
    }
    Ok((shortest, longest))
}
