//! Making the call of a step: a request or an action, with its values filled in.

use mcp_testkit_core::{
    RawJson,
    json::{ObjectWriter, SchemaDocument},
    method,
    model::Tool,
    text,
};
use serde_json::Value;
use tokio::time::Instant;

use super::{attempt::Attempt, session::Session};
use crate::{
    actions::Sample,
    client::{Client, Events, argument_types::allowed_types, operation::Operation},
    error::Error,
    scenario::{
        expect::{
            events::{EventKind, Seen},
            response::Response,
        },
        plan::{Call, DEFAULT_SERVER, Step},
        values::{cells::Purpose, scope::text_of, template::Template},
    },
    time_limit::within,
};

impl Session {
    pub(super) async fn request(
        &self,
        step: &Step,
        method: &Template,
        name: Option<&Template>,
        arguments: Option<&Template>,
    ) -> Result<Attempt, String> {
        let Some(client) = self.client(step.server) else {
            let error = Error::broken("no client is connected").into_unsent();
            return Ok(Attempt::of_error(error));
        };
        let method = method.fill_text(&self.scope)?;
        let name = name.map(|name| name.fill_text(&self.scope)).transpose()?;
        let arguments = match arguments {
            None => None,
            Some(written) => match self
                .arguments(step, &method, name.as_deref(), written)
                .await
            {
                Ok(filled) => Some(filled?),
                Err(error) => return Ok(Attempt::of_error(error)),
            },
        };
        let mut client = step
            .timeout
            .map_or_else(|| client.clone(), |it| client.with_timeout(it));
        let mut progress = None;
        if step.expectations.watches(EventKind::Progress) {
            let (watched, events) = client.with_progress();
            (client, progress) = (watched, Some(events));
        }

        let started = Instant::now();
        let outcome = send(&client, method.trim(), name.as_deref(), arguments.clone()).await;
        let duration = started.elapsed();
        let mut attempt = match outcome {
            Ok(result) => {
                let sample = Sample::success("").with_bytes(result.as_str().len());
                Attempt::new(sample, Some(Response::of_result(method.trim(), result)))
            }
            Err(error) => Attempt::of_error(error),
        };
        attempt.sample.duration = duration;
        if self.gives_hints && attempt.response.is_some() {
            let hints = self.hints(
                step,
                &method,
                name.as_deref(),
                arguments.as_ref(),
                attempt.sample.is_success(),
            );
            attempt.hints = Box::pin(hints).await;
        }
        attempt.name = Some(name.unwrap_or(method).into_owned());
        attempt.arguments = arguments;
        attempt.progress = progress.as_mut().map(drain).unwrap_or_default();
        Ok(attempt)
    }

    /// A misspelt name gives an error too, and a misspelt argument may be ignored. Either could make
    /// a step hold for the wrong reason.
    async fn hints(
        &self,
        step: &Step,
        method: &str,
        name: Option<&str>,
        arguments: Option<&RawJson>,
        has_succeeded: bool,
    ) -> Vec<String> {
        let client = self
            .client(step.server)
            .filter(|it| it.server_capabilities().has("tools"));
        let (Some(client), method::CALL_TOOL, Some(name)) = (client, method, name) else {
            let nearest = text::nearest(method, method::ALL.iter().map(|known| known.name));
            let nearest = nearest.filter(|it| *it != method && !has_succeeded);
            return Vec::from_iter(nearest.map(|it| format!("the nearest method is {it:?}")));
        };
        if has_succeeded && arguments.is_none() {
            return Vec::new();
        }
        let misspelt = |tool: Option<&Tool>| {
            let schema = tool?.input_schema().unwrap_or(&Value::Null);
            let known = SchemaDocument::new(schema).member_names();
            let keys = Vec::from_iter(
                arguments
                    .into_iter()
                    .flat_map(|it| it.members().map(|(key, _)| key)),
            );
            Some(text::misspellings(
                keys.iter().map(|key| &**key),
                &known,
                "the tool has no argument",
            ))
        };
        match self.look_at_tool(step.server, name.trim(), misspelt).await {
            Ok(Some(hints)) => hints,
            Ok(None) if !has_succeeded => {
                let Ok(tools) = client.list_tools().await else {
                    return Vec::new();
                };
                let nearest = text::nearest(name, tools.iter().map(Tool::name));
                let nearest = nearest
                    .map(|it| format!("; the nearest is {it:?}"))
                    .unwrap_or_default();
                vec![format!("the server lists no tool {name:?}{nearest}")]
            }
            _ => Vec::new(),
        }
    }

    /// Fills in the arguments. The outer error is the server's, and the inner one the scenario's.
    async fn arguments(
        &self,
        step: &Step,
        method: &str,
        name: Option<&str>,
        written: &Template,
    ) -> Result<Result<RawJson, String>, Error> {
        // A wrong value is more likely a slip in the data than a test, unless an error is expected.
        let purpose = match step.expectations.error {
            Some(_) => Purpose::SendEvenIfWrong,
            None => Purpose::Send,
        };
        let with_schema = |tool: Option<&Tool>| {
            let schema = tool.and_then(Tool::input_schema).unwrap_or(&Value::Null);
            written.fill_typed(&self.scope, &|place| allowed_types(schema, place), purpose)
        };
        let filled = match name {
            Some(_) if method == method::GET_PROMPT && written.sole_name().is_none() => {
                written.fill(&self.scope).map(|json| as_strings(&json))
            }
            Some(name) if method == method::CALL_TOOL && written.depends_on_types(&self.scope) => {
                Box::pin(self.look_at_tool(step.server, name.trim(), with_schema)).await?
            }
            _ => with_schema(None),
        };
        Ok(filled.and_then(|json| match json.is_object() {
            true => Ok(json),
            false => Err(format!("its arguments are {json}, which is no object")),
        }))
    }

    pub(super) async fn action(&mut self, step: &Step) -> Attempt {
        if step.server != DEFAULT_SERVER {
            self.show_target(step.server);
        }
        self.swap_with_default(step.server);
        let started = Instant::now();
        let waiting_for = || format!("the action {}", step.action().unwrap_or_default());
        let outcome = within(step.timeout, waiting_for, async {
            Ok(self.run_action(step).await)
        })
        .await;
        self.swap_with_default(step.server);
        if step.server != DEFAULT_SERVER {
            self.show_target(DEFAULT_SERVER);
        }
        if std::mem::take(&mut self.context.has_new_client) || step.connects() {
            self.take_new_client(step.server);
        }
        match outcome {
            Ok(Ok(sample)) if step.expectations.is_empty() => Attempt::new(sample, None),
            Ok(Ok(sample)) => Attempt::new(sample.clone(), Response::of_sample(&sample)),
            Ok(Err(problem)) => Attempt::not_made(problem),
            Err(error) => {
                let mut attempt = Attempt::of_error(error);
                attempt.sample.duration = started.elapsed();
                attempt
            }
        }
    }

    async fn run_action(&mut self, step: &Step) -> Result<Sample, String> {
        let actions = &self.servers.plan.actions;
        match &step.call {
            Call::Path(step) => Ok(step
                .run(actions, &mut self.context, &self.scope.counters)
                .await),
            Call::Action { name, values } => {
                let mut filled = Vec::new();
                for (parameter, value) in values {
                    filled.push((parameter.as_str(), value.fill_text(&self.scope)?));
                }
                Ok(actions.run(name, &mut self.context, filled).await)
            }
            Call::Request { .. } => Err("it is no action".to_owned()),
        }
    }
}

/// Sends a request or a notification. A step that has no `name` gives the whole `params`.
async fn send(
    client: &Client,
    method: &str,
    name: Option<&str>,
    arguments: Option<RawJson>,
) -> Result<RawJson, Error> {
    if method::is_notification(method) {
        Box::pin(client.notify(method, arguments)).await?;
        return Ok(RawJson::EMPTY_OBJECT);
    }
    let operation = match (name, arguments) {
        (Some(_), Some(arguments)) => Operation::with_json(method, name, arguments)?,
        (Some(name), None) if method == method::CALL_TOOL => {
            Operation::call_tool(name.trim(), RawJson::EMPTY_OBJECT)
        }
        (None, Some(params)) => Operation::request(method, params),
        (None, None) if method::run_name_key(method).is_some() => {
            Operation::request(method, RawJson::EMPTY_OBJECT)
        }
        (_, None) => Operation::new(method, name, Default::default())?,
    };
    let result = operation.run(client).await?;
    let says_error = || {
        result
            .get("isError")
            .is_some_and(|flag| flag.as_str() == "true")
    };
    if name.is_none() && method == method::CALL_TOOL && says_error() {
        let decoded = result.decode_within(&client.connection().options().limits);
        return Err(decoded.map_or_else(
            |error| Error::transport("cannot read the result", error),
            Error::Tool,
        ));
    }
    Ok(result)
}

/// A prompt takes only strings.
fn as_strings(arguments: &RawJson) -> RawJson {
    let mut strings = ObjectWriter::new();
    for (name, value) in arguments.members() {
        strings = strings.string(&name, &text_of(&value));
    }
    strings.finish()
}

pub(super) fn drain<T: Into<RawJson>>(events: &mut Events<T>) -> Seen {
    Seen {
        events: events.drain().into_iter().map(Into::into).collect(),
        missed: events.missed(),
    }
}
