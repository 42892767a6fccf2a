//! Reading a file into [`Node`]s. It is YAML, or JSON that may have comments and trailing commas.

use std::{collections::HashSet, fs::File, io::Read, path::Path, sync::Arc};

use jsonc_parser::{
    CollectOptions, ParseOptions, ast,
    common::Ranged,
    errors::{ParseError, ParseErrorKind},
};

use super::{
    file_error::FileError,
    node::{MAX_DEPTH, Node, Place, Shape},
    raw::RawJson,
};

/// The text of a file that a user keeps, within the limit and the encodings of [`Node::read`].
#[doc(hidden)]
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let name = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| {
            file.take(Node::MAX_BYTES as u64 + 1)
                .read_to_end(&mut bytes)
        })
        .map_err(|error| FileError::new(&name, format_args!("cannot be read: {error}")))?;
    if bytes.len() > Node::MAX_BYTES {
        return Err(FileError::new(name, "is larger than the limit of 256 MiB"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(FileError::new(name, "is not UTF-8 text; save it as UTF-8")),
    }
}

/// Whether a file of this name holds YAML.
#[doc(hidden)]
pub fn is_yaml_name(name: &str) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
}

#[cfg(feature = "yaml")]
fn parse_yaml(name: &str, text: &str) -> Result<Node, FileError> {
    Ok(super::yaml::parse(name, text)?.into_root(name))
}

#[cfg(not(feature = "yaml"))]
fn parse_yaml(name: &str, _: &str) -> Result<Node, FileError> {
    let problem = "is not JSON, and reading YAML needs the feature `yaml`";
    Err(FileError::new(name, problem))
}

/// What is wrong at the start of `rest`, in words that say how to repair it.
fn syntax_problem(error: &ParseError, rest: &str) -> String {
    if rest.starts_with(['“', '”']) {
        return "curly quotes; use straight ones".to_owned();
    }
    if rest.starts_with('\\') && matches!(error.kind(), ParseErrorKind::String(_)) {
        let escape = crate::text::prefix(rest, 2);
        return format!("{escape} is not a whole escape of JSON; write a backslash as \\\\");
    }
    error.kind().to_string()
}

impl Node {
    /// The size of the largest file that is read.
    pub const MAX_BYTES: usize = 256 << 20;

    /// Reads a file of up to 256 MiB, in UTF-8 or in the encoding that its byte order mark names.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or has a mistake, with its line.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        Self::parse(&path.display().to_string(), &read_text(path)?)
    }

    /// Parses `text`; errors call it `name`. It is YAML if that name ends in `.yaml` or `.yml`.
    ///
    /// # Errors
    ///
    /// If the text has a mistake, with its line.
    pub fn parse(name: &str, text: &str) -> Result<Self, FileError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        // JSON is read under any name, although its comments are not YAML's.
        match Self::parse_json(name, text) {
            Err(_) if is_yaml_name(name) => parse_yaml(name, text),
            outcome => outcome,
        }
    }

    fn parse_json(name: &str, text: &str) -> Result<Self, FileError> {
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
            ..ParseOptions::default()
        };
        let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options)
            .map_err(|error| {
                let rest = text.get(error.range().start..).unwrap_or_default();
                let problem = format!("not valid JSON: {}", syntax_problem(&error, rest));
                FileError::new(name, problem).at_line(error.line_display())
            })?;
        let value = parsed
            .value
            .ok_or_else(|| FileError::new(name, "is empty"))?;
        let line_ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        Self::build(
            &value,
            value.start(),
            Arc::new(Place::File(name.to_owned())),
            &line_ends,
            1,
        )
    }

    /// Converts the parsed `value`, which is reported at the byte offset `start`.
    fn build(
        value: &ast::Value<'_>,
        start: usize,
        place: Arc<Place>,
        line_ends: &[usize],
        depth: usize,
    ) -> Result<Self, FileError> {
        let line = line_ends.partition_point(|&at| at < start) + 1;
        let mut node = Self {
            line,
            place,
            shape: Shape::Literal("null".to_owned()),
        };
        if depth > MAX_DEPTH {
            return Err(node.error(format_args!(
                "nested deeper than the limit of {MAX_DEPTH} levels"
            )));
        }
        node.shape = match value {
            ast::Value::Object(object) => {
                let mut seen = HashSet::new();
                let mut members = Vec::new();
                for member in &object.properties {
                    let key = member.name.as_str();
                    let place = Arc::new(Place::Member(node.place.clone(), key.to_owned()));
                    let child =
                        Self::build(&member.value, member.start(), place, line_ends, depth + 1)?;
                    if !seen.insert(key) {
                        return Err(child.error("this key stands twice; keep one"));
                    }
                    members.push((key.to_owned(), child));
                }
                Shape::Object(members)
            }
            ast::Value::Array(array) => {
                let items = array.elements.iter().enumerate().map(|(index, item)| {
                    Self::build(
                        item,
                        item.start(),
                        Arc::new(Place::Item(node.place.clone(), index)),
                        line_ends,
                        depth + 1,
                    )
                });
                Shape::Array(items.collect::<Result<_, _>>()?)
            }
            ast::Value::StringLit(string) => Shape::String(string.value.to_string()),
            ast::Value::NumberLit(number) => match number.value.parse::<RawJson>() {
                Ok(_) => Shape::Literal(number.value.to_owned()),
                Err(_) => return Err(node.error("not a JSON number")),
            },
            ast::Value::BooleanLit(flag) => Shape::Literal(flag.value.to_string()),
            ast::Value::NullKeyword(_) => return Ok(node),
        };
        Ok(node)
    }
}
