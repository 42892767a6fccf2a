//! The `mocks`, definitions and `order` of a mocks file.

use std::num::NonZeroU64;

use mcp_testkit_core::{
    json::{FileError, Node},
    model::{Listed, Prompt, Resource, ResourceTemplate, Tool},
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    conditions,
    lookup::{flag, texts, values},
    replies::FileResponder,
};
use crate::mock::{Fixture, Mock, Times};

const SUBJECTS: &[&str] = &["tool", "resource", "resourceTemplate", "prompt", "method"];
const OPTIONS: &[&str] = &[
    "name",
    "when",
    "reply",
    "replies",
    "perSession",
    "priority",
    "upTo",
    "onCall",
    "chance",
    "expect",
];

pub(super) fn read_all(root: &Node, also_ignored: &[&str]) -> Result<Fixture, FileError> {
    let mut fixture = Fixture::new();
    for node in root.each("tools") {
        fixture = fixture.listing_tool(definition::<Tool>(node)?);
    }
    for node in root.each("resources") {
        fixture = fixture.listing_resource(definition::<Resource>(node)?);
    }
    for node in root.each("resourceTemplates") {
        fixture = fixture.listing_resource_template(definition::<ResourceTemplate>(node)?);
    }
    for node in root.each("prompts") {
        fixture = fixture.listing_prompt(definition::<Prompt>(node)?);
    }
    let ignored = [&texts(root, "ignore")?, also_ignored].concat();
    for node in root.each("mocks") {
        fixture.mocks.push(read_mock(node, &ignored)?);
    }
    let mut order = Vec::new();
    for name in root.each("order") {
        order.push(index_of_mock(name, &fixture.mocks)?);
    }
    fixture.orders.push(order);
    Ok(fixture)
}

fn index_of_mock(name: &Node, mocks: &[Mock]) -> Result<usize, FileError> {
    let label = name.text()?;
    let mut named = (0..mocks.len()).filter(|&index| mocks[index].label.as_deref() == Some(label));
    match (named.next(), named.next()) {
        (Some(index), None) => Ok(index),
        (Some(_), Some(_)) => Err(name.error("several mocks have this name")),
        (None, _) => Err(name.error("no mock has this name")),
    }
}

/// Reads a bare name or a definition. Required fields that a definition lacks are filled in.
fn definition<T>(node: &Node) -> Result<T, FileError>
where
    T: Listed + DeserializeOwned + From<String> + Into<Value>,
{
    if let Some(name) = node.as_str() {
        return Ok(name.to_owned().into());
    }
    let given: T = node.decode()?;
    let mut whole: Value = T::from(given.key().to_owned()).into();
    if let (Value::Object(whole), Value::Object(given)) = (&mut whole, given.into()) {
        whole.extend(given);
    }
    serde_json::from_value(whole).map_err(|error| node.error(error))
}

fn read_mock(node: &Node, ignored: &[&str]) -> Result<Mock, FileError> {
    node.allow_only(&[SUBJECTS, OPTIONS].concat())?;
    let mut mock = read_subject(node)?;
    mock.origin = node.location();
    mock.label = node.optional("name")?;
    mock = read_options(node, mock)?;
    if let Some(when) = node.get("when") {
        mock = mock.when(conditions::read(when, ignored)?);
    }
    if let Some((key, _)) = node.one_of(&["reply", "replies"])? {
        for reply in node.each(key) {
            let responder = FileResponder::read(reply)?;
            mock.task_support = mock.task_support.max(responder.task_support());
            mock = mock.then(responder);
            if let Some(calls) = reply.optional::<NonZeroU64>("times")? {
                mock = mock.times(calls.get());
            }
        }
        // A recording says how often each reply came, the last one too. That is no mistake.
        mock.ends_with_times = false;
    }
    Ok(mock)
}

fn read_subject(node: &Node) -> Result<Mock, FileError> {
    let Some((key, value)) = node.one_of(SUBJECTS)? else {
        return Err(node.error(format_args!("a mock needs one of {}", SUBJECTS.join(", "))));
    };
    Ok(match key {
        "tool" => Mock::tool(definition::<Tool>(value)?),
        "resource" => Mock::resource(definition::<Resource>(value)?),
        "resourceTemplate" => Mock::resource_template(definition::<ResourceTemplate>(value)?),
        "prompt" => Mock::prompt(definition::<Prompt>(value)?),
        _ => match value.text()? {
            "*" => Mock::any(),
            method => Mock::method(method),
        },
    })
}

/// Reads which of the matching calls the mock takes, and how many it expects.
fn read_options(node: &Node, mut mock: Mock) -> Result<Mock, FileError> {
    if let Some(priority) = node.optional("priority")? {
        mock = mock.priority(priority);
    }
    if let Some(calls) = node.optional("upTo")? {
        mock = mock.up_to(calls);
    }
    if flag(node, "perSession")? {
        mock = mock.per_session();
    }
    for nth in values::<NonZeroU64>(node, "onCall")? {
        mock = mock.on_call(nth.get());
    }
    if let Some(expected) = node.get("expect") {
        mock = mock.expect(read_times(expected)?);
    }
    if let Some(chance) = node.optional("chance")? {
        if !(0.0..=1.0).contains(&chance) {
            return Err(node.require("chance")?.error("must be between 0 and 1"));
        }
        mock = mock.by_chance(chance);
    }
    Ok(mock)
}

/// Reads a number, or an object with `min` and `max`.
fn read_times(node: &Node) -> Result<Times, FileError> {
    let is_object = node.members().is_ok();
    if !is_object {
        return Ok(node.decode::<u64>()?.into());
    }
    node.allow_only(&["min", "max"])?;
    let min = node.optional("min")?.unwrap_or(0);
    let max = node.optional("max")?.unwrap_or(u64::MAX);
    if min > max {
        return Err(node.error("\"min\" is more than \"max\""));
    }
    Ok((min..=max).into())
}
