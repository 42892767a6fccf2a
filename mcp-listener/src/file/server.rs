//! The `server` part of a mocks file.

use std::num::NonZeroUsize;

use mcp_testkit_core::{
    Revision,
    json::{FileError, Node},
    model::{Capabilities, Implementation},
};
use serde_json::{Map, Value};

use super::lookup::{flag, members_of, values};
use crate::{
    hooks::{BasicAuth, BearerAuth},
    host::ListenerBuilder,
    reply::Quirk,
};

const KEYS: &[&str] = &[
    "info",
    "instructions",
    "capabilities",
    "extensions",
    "revisions",
    "pageSize",
    "seed",
    "strict",
    "checkSchemas",
    "quirks",
    "bearer",
    "basic",
];

/// The builder's options that a file can set. What the file leaves out stays as the builder has it.
#[derive(Debug, Clone, Default)]
pub(super) struct ServerOptions {
    info: Option<Implementation>,
    instructions: Option<String>,
    capabilities: Option<Capabilities>,
    extensions: Vec<(String, Map<String, Value>)>,
    revisions: Vec<Revision>,
    page_size: Option<NonZeroUsize>,
    seed: Option<u64>,
    strict: bool,
    #[cfg(feature = "schema")]
    check_schemas: bool,
    quirks: Vec<Quirk>,
    callers: Option<Callers>,
}

/// Who is let in.
#[derive(Debug, Clone)]
enum Callers {
    Bearer(BearerAuth),
    Basic(BasicAuth),
}

impl ServerOptions {
    pub(super) fn read(node: &Node) -> Result<Self, FileError> {
        node.allow_only(KEYS)?;
        #[cfg(not(feature = "schema"))]
        if flag(node, "checkSchemas")? {
            return Err(node
                .require("checkSchemas")?
                .error("needs the listener's `schema` feature"));
        }
        Ok(Self {
            info: node.optional("info")?,
            instructions: node.optional("instructions")?,
            capabilities: node.optional("capabilities")?,
            extensions: members_of(node, "extensions")?
                .into_iter()
                .map(|(name, settings)| Ok((name.to_owned(), settings.decode()?)))
                .collect::<Result<_, FileError>>()?,
            revisions: values(node, "revisions")?,
            page_size: node.optional("pageSize")?,
            seed: node.optional("seed")?,
            strict: flag(node, "strict")?,
            #[cfg(feature = "schema")]
            check_schemas: flag(node, "checkSchemas")?,
            quirks: values(node, "quirks")?,
            callers: Callers::read(node)?,
        })
    }

    pub(super) fn names_callers(&self) -> bool {
        self.callers.is_some()
    }

    pub(super) fn apply(self, mut builder: ListenerBuilder) -> ListenerBuilder {
        if let Some(info) = self.info {
            builder = builder.server_info(info);
        }
        if let Some(instructions) = self.instructions {
            builder = builder.instructions(instructions);
        }
        if let Some(capabilities) = self.capabilities {
            builder = builder.capabilities(capabilities);
        }
        for (name, settings) in self.extensions {
            builder = builder.extension(&name, settings.into());
        }
        if !self.revisions.is_empty() {
            builder = builder.revisions(self.revisions);
        }
        if let Some(size) = self.page_size {
            builder = builder.page_size(size.get());
        }
        if let Some(seed) = self.seed {
            builder = builder.seed(seed);
        }
        if self.strict {
            builder = builder.strict();
        }
        #[cfg(feature = "schema")]
        if self.check_schemas {
            builder = builder.check_schemas();
        }
        for quirk in self.quirks {
            builder = builder.quirk(quirk);
        }
        match self.callers {
            Some(Callers::Bearer(bearer)) => builder.authenticator(bearer),
            Some(Callers::Basic(basic)) => builder.authenticator(basic),
            None => builder,
        }
    }
}

impl Callers {
    /// Reads `bearer` or `basic`. Each is an object of callers' names and their secrets.
    fn read(server: &Node) -> Result<Option<Self>, FileError> {
        let Some((scheme, node)) = server.one_of(&["bearer", "basic"])? else {
            return Ok(None);
        };
        let mut members = node.members()?;
        let (name, secret) = members
            .next()
            .ok_or_else(|| node.error("names no caller"))?;
        let mut callers = match scheme {
            "bearer" => Self::Bearer(BearerAuth::nobody().with_caller(name, secret.text()?)),
            _ => Self::Basic(BasicAuth::new(name, secret.text()?)),
        };
        for (name, secret) in members {
            callers = match callers {
                Self::Bearer(bearer) => Self::Bearer(bearer.with_caller(name, secret.text()?)),
                Self::Basic(basic) => Self::Basic(basic.with_user(name, secret.text()?)),
            };
        }
        Ok(Some(callers))
    }
}
