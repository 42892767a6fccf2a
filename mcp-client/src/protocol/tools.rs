//! What the client remembers of the server's tools.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use http::HeaderMap;
use mcp_testkit_core::{
    RawJson, Revision,
    model::{MirroredParam, Tool},
    wire::headers,
};
use parking_lot::RwLock;
use tokio::sync::MutexGuard;

#[cfg(feature = "schema")]
use super::tool_schemas::ToolSchemas;

/// How many tools are remembered, and how large their definitions may be together. A page that
/// would go past either takes the place of those before it.
const MAX_TOOLS: usize = 10_000;
const MAX_TOOL_BYTES: usize = 64 * 1024 * 1024;

/// A tool as it was last listed.
pub(crate) struct KnownTool {
    definition: Tool,
    /// About how much memory the definition takes.
    bytes: usize,
    /// The arguments that a call repeats in headers, or why the annotations for that are invalid.
    mirrored: Result<Vec<MirroredParam>, String>,
    #[cfg(feature = "schema")]
    schemas: ToolSchemas,
}

impl KnownTool {
    pub(super) fn new(definition: Tool, bytes: usize, revision: Revision) -> Self {
        let mut mirrored = Ok(Vec::new());
        if revision.is_stateless() {
            mirrored = MirroredParam::of(&definition).map_err(|why| why.to_string());
        }
        Self {
            #[cfg(feature = "schema")]
            schemas: ToolSchemas::of(&definition, revision),
            definition,
            bytes,
            mirrored,
        }
    }

    pub(crate) fn definition(&self) -> &Tool {
        &self.definition
    }

    /// Why its `x-mcp-header` annotations are invalid, if they are.
    pub(super) fn header_fault(&self) -> Option<&str> {
        self.mirrored.as_ref().err().map(String::as_str)
    }

    fn mirrored(&self) -> &[MirroredParam] {
        self.mirrored.as_deref().unwrap_or_default()
    }

    #[cfg(feature = "schema")]
    pub(super) fn schemas(&self) -> &ToolSchemas {
        &self.schemas
    }
}

/// The tools that the server has listed, by name. The flags spare most calls a look at them.
#[derive(Default)]
pub(super) struct ToolCache {
    tools: RwLock<HashMap<String, Arc<KnownTool>>>,
    /// Whether the whole list has been fetched, or the client has tried to.
    was_listed: AtomicBool,
    /// Whether the server has announced a change since then.
    has_changed: AtomicBool,
    has_output_schemas: AtomicBool,
    listing: tokio::sync::Mutex<ListedFor>,
}

/// The tools for whose sake the client has already fetched the list, since it last changed.
pub(super) type ListedFor = std::collections::HashSet<String>;

impl ToolCache {
    pub(super) fn get(&self, name: &str) -> Option<Arc<KnownTool>> {
        self.tools.read().get(name).cloned()
    }

    /// Takes the tools of one page. Unless it is the `whole_list`, the others are kept.
    pub(super) fn add(&self, page: Vec<Arc<KnownTool>>, whole_list: bool) {
        let has_schema = |tool: &Arc<KnownTool>| tool.definition.output_schema().is_some();
        if page.iter().any(has_schema) {
            self.has_output_schemas.store(true, Ordering::Release);
        }
        let mut tools = self.tools.write();
        let all = || tools.values().chain(&page);
        if whole_list
            || all().count() > MAX_TOOLS
            || all().map(|tool| tool.bytes).sum::<usize>() > MAX_TOOL_BYTES
        {
            tools.clear();
        }
        for tool in page {
            tools.insert(tool.definition.name().to_owned(), tool);
        }
    }

    /// Marks that fetching the whole list has ended, with or without success.
    pub(super) fn mark_listed(&self) {
        self.was_listed.store(true, Ordering::Release);
        self.has_changed.store(false, Ordering::Release);
    }

    pub(super) fn mark_changed(&self) {
        self.has_changed.store(true, Ordering::Release);
    }

    pub(super) fn was_listed(&self) -> bool {
        self.was_listed.load(Ordering::Acquire)
    }

    pub(super) fn has_changed(&self) -> bool {
        self.has_changed.load(Ordering::Acquire)
    }

    /// Whether any tool has ever been listed with an output schema.
    #[cfg(feature = "schema")]
    pub(super) fn has_output_schemas(&self) -> bool {
        self.has_output_schemas.load(Ordering::Acquire)
    }

    /// The guard is held while the client lists the tools for itself, so that concurrent calls do
    /// that only once.
    pub(super) async fn lock_for_listing(&self) -> MutexGuard<'_, ListedFor> {
        self.listing.lock().await
    }

    /// Whether any tool has arguments that go in headers.
    pub(super) fn mirrors_any(&self) -> bool {
        let tools = self.tools.read();
        tools.values().any(|tool| !tool.mirrored().is_empty())
    }

    /// Adds the `Mcp-Param-*` headers for a call of the tool `name`, if it is known.
    pub(super) fn mirror_arguments(&self, name: &str, params: &RawJson, headers: &mut HeaderMap) {
        let tools = self.tools.read();
        let Some(tool) = tools.get(name) else {
            return;
        };
        for param in tool.mirrored() {
            if let Some(arguments) = params.get("arguments")
                && let Some(value) = param.value_in(&arguments)
            {
                // A full map loses the header, and the server then says that it is missing.
                _ = headers.try_insert(param.header(), headers::encode_value(&value));
            }
        }
    }
}
