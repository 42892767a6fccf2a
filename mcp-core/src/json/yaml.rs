//! Reading YAML 1.2 into the tree that JSON files have.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::{
    file_error::FileError,
    node::MAX_DEPTH,
    raw::RawJson,
    tree::{Tree, TreeValue},
};

/// How much all anchors and aliases of a file may copy. A few lines could otherwise fill the memory.
const MAX_COPIED_BYTES: usize = 32 << 20;
/// About what one value takes in memory, besides its text.
const BYTES_PER_VALUE: usize = 128;

const QUOTE_PLACEHOLDERS: &str =
    "a value that begins with a placeholder needs quotes, as in \"{{name}}\"";

/// Parses `text`; errors call it `name`.
pub(super) fn parse(name: &str, text: &str) -> Result<Tree, FileError> {
    let mut reader = Reader {
        name,
        text,
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        copied_bytes: 0,
    };
    let mut document = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => break,
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, line) => {
                let tree = reader.value(event, line, 1)?;
                // A `---` at the end of a file begins a document with nothing in it.
                if matches!(&tree.value, TreeValue::Literal(json) if json.is_null()) {
                    continue;
                }
                if document.replace(tree).is_some() {
                    return Err(reader.error(line, "a second document begins; a file holds one"));
                }
            }
        }
    }
    document.ok_or_else(|| FileError::new(name, "is empty"))
}

struct Reader<'a> {
    name: &'a str,
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Tree>,
    copied_bytes: usize,
}

impl<'a> Reader<'a> {
    fn error(&self, line: usize, problem: &str) -> FileError {
        FileError::new(self.name, problem).at_line(line)
    }

    /// The next event, with its line.
    fn next(&mut self) -> Result<(Event<'a>, usize), FileError> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start.line())),
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Err(FileError::new(self.name, "ends too early")),
        }
    }

    fn syntax_error(&self, error: &ScanError) -> FileError {
        let line = error.marker().line();
        let source = self.text.lines().nth(line.saturating_sub(1));
        let source = source.unwrap_or_default();
        let mut problem = format!("not valid YAML: {}", error.info());
        if source.trim_start_matches(' ').starts_with('\t') {
            problem += "; indent with spaces, not with tabs";
        } else if source.contains("{{") {
            problem += &format!("; {QUOTE_PLACEHOLDERS}, as does one within [ ] or {{ }}");
        } else if source.contains(['$', '[']) {
            problem += "; a value with [ ] or \": \" in it, such as a JSONPath, needs quotes";
        }
        self.error(line, &problem)
    }

    /// Reads the value that begins with `event`.
    fn value(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Tree, FileError> {
        if depth > MAX_DEPTH {
            return Err(self.too_deep(line));
        }
        let (value, anchor) = match event {
            Event::Alias(anchor) => return self.alias(anchor, line, depth),
            Event::Scalar(text, style, anchor, tag) => {
                let value = scalar(&text, style, tag.as_deref());
                (value.map_err(|problem| self.error(line, problem))?, anchor)
            }
            Event::SequenceStart(anchor, None) => (self.items(depth)?, anchor),
            Event::MappingStart(anchor, None) => (self.members(depth)?, anchor),
            _ => return Err(self.error(line, UNKNOWN_TAG)),
        };
        let tree = Tree { line, value };
        // The parser gives 0 to a value that has no anchor.
        if anchor != 0 {
            self.count_copy(measure(&tree).bytes, line)?;
            self.anchors.insert(anchor, tree.clone());
        }
        Ok(tree)
    }

    fn alias(&mut self, anchor: usize, line: usize, depth: usize) -> Result<Tree, FileError> {
        let Some(size) = self.anchors.get(&anchor).map(measure) else {
            return Err(self.error(line, "an alias stands within its own anchor"));
        };
        if depth - 1 + size.depth > MAX_DEPTH {
            return Err(self.too_deep(line));
        }
        self.count_copy(size.bytes, line)?;
        let value = self.anchors[&anchor].value.clone();
        Ok(Tree { line, value })
    }

    fn count_copy(&mut self, bytes: usize, line: usize) -> Result<(), FileError> {
        self.copied_bytes += bytes;
        if self.copied_bytes > MAX_COPIED_BYTES {
            return Err(self.error(line, "the aliases expand to more than the limit of 32 MiB"));
        }
        Ok(())
    }

    fn too_deep(&self, line: usize) -> FileError {
        let problem = format!("nested deeper than the limit of {MAX_DEPTH} levels");
        self.error(line, &problem)
    }

    fn items(&mut self, depth: usize) -> Result<TreeValue, FileError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(TreeValue::Array(items)),
                (event, line) => items.push(self.value(event, line, depth + 1)?),
            }
        }
    }

    fn members(&mut self, depth: usize) -> Result<TreeValue, FileError> {
        let mut members = Vec::new();
        let mut merged = Vec::new();
        let mut keys = HashSet::new();
        loop {
            let (key, style, line) = match self.next()? {
                (Event::MappingEnd, _) => break,
                (Event::Scalar(key, style, ..), line) => (key.into_owned(), style, line),
                // YAML reads `{{name}}` as an object whose key is an object.
                (Event::MappingStart(..), line) => return Err(self.error(line, QUOTE_PLACEHOLDERS)),
                (_, line) => return Err(self.error(line, "a key must be text")),
            };
            let (event, _) = self.next()?;
            let member = self.value(event, line, depth + 1)?;
            if key == "<<" && style == ScalarStyle::Plain {
                merged.extend(self.members_to_merge(member)?);
            } else if keys.insert(key.clone()) {
                members.push((key, member));
            } else {
                return Err(self.error(line, &format!("the key {key:?} stands twice; keep one")));
            }
        }
        // An object's own members win over merged ones, and an earlier merge over a later one.
        merged.retain(|(key, _)| keys.insert(key.clone()));
        members.extend(merged);
        Ok(TreeValue::Object(members))
    }

    /// The members that stand after `<<`, in one object or in a list of them.
    fn members_to_merge(&self, source: Tree) -> Result<Vec<(String, Tree)>, FileError> {
        let objects = match source.value {
            TreeValue::Array(objects) => objects,
            _ => vec![source],
        };
        let mut all = Vec::new();
        for object in objects {
            let TreeValue::Object(members) = object.value else {
                return Err(self.error(object.line, "<< takes an object, or a list of objects"));
            };
            all.extend(members);
        }
        Ok(all)
    }
}

const UNKNOWN_TAG: &str =
    "the only tag that is read is !!str; put a text that begins with ! in quotes";

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<TreeValue, &'static str> {
    if tag.is_some_and(|tag| !tag.is_yaml_core_schema() || tag.suffix != "str") {
        return Err(UNKNOWN_TAG);
    }
    if tag.is_some() || style != ScalarStyle::Plain {
        return Ok(TreeValue::String(text.to_owned()));
    }
    // A word processor's quotes would else be taken for a part of the text.
    if text.starts_with('“') && text.ends_with('”') {
        return Err("curly quotes; use straight ones");
    }
    let json = match text {
        "" | "~" | "null" | "Null" | "NULL" => "null",
        "true" | "True" | "TRUE" => "true",
        "false" | "False" | "FALSE" => "false",
        _ if text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => text,
        _ => return Ok(TreeValue::String(text.to_owned())),
    };
    // Only what JSON takes for a number is one. YAML's versions disagree on `010`, `+49` and `0x1f`.
    Ok(match json.parse::<RawJson>() {
        Ok(json) => TreeValue::Literal(json),
        Err(_) => TreeValue::String(text.to_owned()),
    })
}

/// What a copy of a value costs, and how many levels it has.
struct Size {
    bytes: usize,
    depth: usize,
}

fn measure(tree: &Tree) -> Size {
    let mut size = Size {
        bytes: BYTES_PER_VALUE,
        depth: 1,
    };
    let mut add = |key: &str, child: &Tree| {
        let child = measure(child);
        size.bytes += key.len() + child.bytes;
        size.depth = size.depth.max(child.depth + 1);
    };
    match &tree.value {
        TreeValue::Object(members) => members.iter().for_each(|(key, child)| add(key, child)),
        TreeValue::Array(items) => items.iter().for_each(|child| add("", child)),
        TreeValue::String(text) => size.bytes += text.len(),
        TreeValue::Literal(json) => size.bytes += json.as_str().len(),
    }
    size
}
