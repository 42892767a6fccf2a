//! Finding what the references within one JSON Schema lead to.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::Value;

/// How many schemas [`SchemaDocument::included`] gives at most.
const MAX_INCLUDED: usize = 256;
/// A longer `$id` is passed over. Relative ones would else add up along a deep schema.
const MAX_URI_BYTES: usize = 2000;
/// The URI of a document that gives itself none.
const DEFAULT_URI: &str = "schema:///";

/// The keywords whose value is a reference.
pub(super) const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

/// A whole JSON Schema, against which the references in its parts are resolved.
///
/// A peer wrote it, so every walk ends, even where references form a circle.
#[derive(Debug)]
pub struct SchemaDocument<'a> {
    root: &'a Value,
    /// The URI of the root and of each part with an `$id`.
    uris: Vec<String>,
    /// The schema at each of these URIs, with the URI's index.
    resources: HashMap<String, (usize, &'a Value)>,
    /// The schema with each anchor, by the index of its resource's URI.
    anchors: HashMap<(usize, &'a str), &'a Value>,
    /// For the address of each schema with a reference, the index of its resource's URI.
    bases: HashMap<usize, usize>,
}

/// The versions of JSON Schema, as far as they differ in what a keyword means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Dialect {
    Draft4,
    Draft6,
    Draft7,
    Draft2019,
    Draft2020,
}

impl<'a> SchemaDocument<'a> {
    /// The document whose top is `root`.
    pub fn new(root: &'a Value) -> Self {
        let mut document = Self {
            root,
            uris: vec![DEFAULT_URI.to_owned()],
            resources: HashMap::from([(DEFAULT_URI.to_owned(), (0, root))]),
            anchors: HashMap::new(),
            bases: HashMap::new(),
        };
        document.index(root, 0);
        document
    }

    /// The dialect that the document declares, or else the newest.
    pub(super) fn dialect(&self) -> Dialect {
        let declared = self.root["$schema"].as_str().unwrap_or_default();
        let older = [
            ("draft-04", Dialect::Draft4),
            ("draft-06", Dialect::Draft6),
            ("draft-07", Dialect::Draft7),
            ("2019-09", Dialect::Draft2019),
        ];
        let found = older.into_iter().find(|(name, _)| declared.contains(name));
        found.map_or(Dialect::Draft2020, |(_, dialect)| dialect)
    }

    /// Notes the ids, anchors and references in `schema` and below it.
    fn index(&mut self, schema: &'a Value, mut base: usize) {
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Array(schemas) => return schemas.iter().for_each(|it| self.index(it, base)),
            _ => return,
        };
        let id_key = if self.dialect() == Dialect::Draft4 {
            "id"
        } else {
            "$id"
        };
        if let Some(id) = schema[id_key].as_str() {
            let (uri, anchor) = id.split_once('#').unwrap_or((id, ""));
            if !uri.is_empty()
                && let uri = join_uri(&self.uris[base], uri)
                && uri.len() <= MAX_URI_BYTES
            {
                base = self.uris.len();
                self.uris.push(uri.clone());
                self.resources.insert(uri, (base, schema));
            }
            // Up to draft 7, an anchor is written as the fragment of an id.
            self.anchors.entry((base, anchor)).or_insert(schema);
        }
        for (keyword, value) in keywords {
            match (keyword.as_str(), value) {
                ("$anchor" | "$dynamicAnchor", Value::String(name)) => {
                    self.anchors.insert((base, name), schema);
                }
                (keyword, Value::String(_)) if REFERENCES.contains(&keyword) => {
                    self.bases.insert(address(schema), base);
                }
                // These hold values, in which nothing is a keyword.
                ("const" | "enum" | "default" | "examples", _) => {}
                // The keys of these are names that the author chose.
                (
                    "properties" | "patternProperties" | "$defs" | "definitions"
                    | "dependentSchemas" | "dependencies",
                    Value::Object(schemas),
                ) => schemas.values().for_each(|it| self.index(it, base)),
                _ => self.index(value, base),
            }
        }
    }

    /// What the reference under `keyword` in `schema` names, if that is a place in this document.
    pub fn resolve(&self, schema: &Value, keyword: &str) -> Option<&'a Value> {
        // Among several resources, what a dynamic reference names depends on the way to it.
        let root_ids = usize::from(self.root.get("$id").is_some());
        if keyword != "$ref" && self.uris.len() > 1 + root_ids {
            return None;
        }
        let reference = schema.get(keyword)?.as_str()?;
        let (uri, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let base = &self.uris[self.bases.get(&address(schema)).copied().unwrap_or(0)];
        let (index, resource) = *self.resources.get(&join_uri(base, uri))?;
        let fragment = percent_decode_str(fragment).decode_utf8().ok()?;
        if fragment.is_empty() || fragment.starts_with('/') {
            return resource.pointer(&fragment);
        }
        let anchors: &HashMap<(usize, &str), &'a Value> = &self.anchors;
        anchors.get(&(index, &*fragment)).copied()
    }

    /// The names under `properties` in any branch at the top of the document.
    pub fn member_names(&self) -> Vec<&'a str> {
        let branches = self.included(self.root).into_iter();
        let properties = branches.filter_map(|branch| branch["properties"].as_object());
        properties
            .flat_map(|it| it.keys())
            .map(String::as_str)
            .collect()
    }

    /// `schema` and every schema that it includes by a reference or as a branch, nearest first.
    pub fn included(&self, schema: &'a Value) -> Vec<&'a Value> {
        let mut found = vec![schema];
        let mut seen = HashSet::from([address(schema)]);
        let mut next = 0;
        while let Some(&current) = found.get(next) {
            let branches = ["anyOf", "oneOf", "allOf"]
                .into_iter()
                .filter_map(|key| current.get(key)?.as_array())
                .flatten();
            for part in self.resolve(current, "$ref").into_iter().chain(branches) {
                if found.len() == MAX_INCLUDED {
                    return found;
                }
                if seen.insert(address(part)) {
                    found.push(part);
                }
            }
            next += 1;
        }
        found
    }
}

/// Tells a part of a document from all others, equal ones included.
pub(super) fn address(schema: &Value) -> usize {
    std::ptr::from_ref(schema).addr()
}

/// Resolves `reference` against `base`. The `url` crate would double the listener's dependencies.
fn join_uri(base: &str, reference: &str) -> String {
    let has_scheme = reference
        .split('/')
        .next()
        .is_some_and(|it| it.contains(':'));
    if has_scheme {
        return reference.to_owned();
    }
    if reference.is_empty() {
        return base.to_owned();
    }
    // Splitting `https://host/a/b` gives the scheme, nothing, the host, and then the path.
    const ORIGIN_STEPS: usize = 3;
    let mut steps: Vec<_> = base.split('/').collect();
    if reference.starts_with('/') {
        steps.truncate(ORIGIN_STEPS);
    } else if steps.len() > ORIGIN_STEPS {
        steps.pop();
    }
    for step in reference.trim_start_matches('/').split('/') {
        match step {
            ".." if steps.len() > ORIGIN_STEPS => drop(steps.pop()),
            "." | ".." => {}
            step => steps.push(step),
        }
    }
    steps.join("/")
}
