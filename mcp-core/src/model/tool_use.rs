//! Sampling in which the client's model may use tools of the server's, since 2025-11-25.

use serde_json::{Value, json};

use super::{Answer, Content, Question, Tool, object};

impl Content {
    /// A model's wish to call the tool `name`. Its result will name `id`.
    pub fn tool_use(id: &str, name: &str, input: Value) -> Self {
        Self(object::Object::new())
            .with("type", "tool_use")
            .with("id", id)
            .with("name", name)
            .with("input", input)
    }

    /// What the tool gave for this use of it.
    #[must_use]
    pub fn tool_result(&self, content: impl IntoIterator<Item = Self>) -> Self {
        Self(object::Object::new())
            .with("type", "tool_result")
            .with("toolUseId", object::text(&self.0, "id"))
            .with("content", Value::from_iter(content))
    }

    /// The tool's name and its arguments, if this is a use of a tool.
    pub fn as_tool_use(&self) -> Option<(&str, &Value)> {
        let input = self.get("input").filter(|_| self.kind() == "tool_use")?;
        Some((object::text(&self.0, "name"), input))
    }
}

impl Question {
    /// Offers the model a tool.
    ///
    /// ```
    /// use mcp_testkit_core::model::{Answer, Content, Question};
    /// use serde_json::json;
    ///
    /// let first = Question::sample("Is it warm?", 100).with_tool("weather");
    /// let answer = Answer::using_tools("model", [Content::tool_use("1", "weather", json!({}))]);
    ///
    /// let uses = answer.tool_uses();
    /// let results = uses.iter().map(|it| it.tool_result([Content::text("18 °C")]));
    /// let second = first.with_turn("assistant", uses.clone()).with_turn("user", results);
    /// assert_eq!(second.tool_results().len(), 1);
    /// ```
    #[must_use]
    pub fn with_tool(self, tool: impl Into<Tool>) -> Self {
        self.with_params(|params| object::push(params, "tools", tool.into().into()))
    }

    /// Says whether the model must use a tool: `auto`, `required` or `none`.
    #[must_use]
    pub fn with_tool_choice(self, mode: &str) -> Self {
        self.with_params(|params| _ = params.insert("toolChoice".into(), json!({ "mode": mode })))
    }

    /// Adds a message of the `user` or the `assistant` to what the model is to answer.
    #[must_use]
    pub fn with_turn(self, role: &str, content: impl IntoIterator<Item = Content>) -> Self {
        let content = match <[Content; 1]>::try_from(Vec::from_iter(content)) {
            // Before 2025-11-25 a message has one block, and no list.
            Ok([only]) => Value::from(only),
            Err(blocks) => Value::from_iter(blocks),
        };
        let turn = json!({ "role": role, "content": content });
        self.with_params(|params| object::push(params, "messages", turn))
    }

    /// The tools that the model is offered.
    pub fn tools(&self) -> Vec<Tool> {
        objects_in(&self.params()["tools"]).map(Tool).collect()
    }

    /// The results of tools in the last message.
    pub fn tool_results(&self) -> Vec<Content> {
        let last = self.params()["messages"]
            .as_array()
            .and_then(|all| all.last());
        last.map_or_else(Vec::new, |turn| blocks(&turn["content"], "tool_result"))
    }
}

impl Answer {
    /// The language model `model` wants to use tools; see [`Content::tool_use`].
    pub fn using_tools(model: &str, uses: impl IntoIterator<Item = Content>) -> Self {
        Self::sampled(model, "")
            .with("content", Value::from_iter(uses))
            .with("stopReason", "toolUse")
    }

    /// The uses of tools in a sampled message.
    pub fn tool_uses(&self) -> Vec<Content> {
        blocks(self.content(), "tool_use")
    }
}

/// The objects in a value that is one object or a list of them.
fn objects_in(value: &Value) -> impl Iterator<Item = object::Object> {
    let items = value.as_array().into_iter().flatten();
    items.chain([value]).filter_map(Value::as_object).cloned()
}

fn blocks(content: &Value, kind: &str) -> Vec<Content> {
    let all = objects_in(content).map(Content);
    all.filter(|block| block.kind() == kind).collect()
}
