//! The small language in which the shapes of messages are written.

use crate::{revision::Revision, rules::Rule};

/// What a JSON value must look like.
pub(super) enum Shape {
    Any,
    Null,
    Boolean,
    Number,
    /// A number from 0 to 1.
    Fraction,
    Integer,
    /// An integer of 0 or more.
    Count,
    Text,
    /// A string of a certain format, which has a rule of its own.
    Formatted(Format),
    /// One of these strings.
    Choice(&'static [&'static str]),
    /// A string or an integer.
    Id,
    ListOf(&'static Shape),
    /// A list with at most so many items.
    ShortListOf(&'static Shape, usize),
    /// An object with any keys, whose values all have one shape.
    MapOf(&'static Shape),
    /// Like `MapOf`, with keys that name extensions.
    ExtensionsOf(&'static Shape),
    /// An object with these groups of fields. Other keys are allowed.
    Object(&'static [Fields]),
    /// Like `Object`, for `_meta`, whose other keys must have the prescribed form.
    Meta(&'static [Fields]),
    /// An object whose shape is chosen by the string under a key. The key of each field is one such
    /// string.
    Tagged(&'static str, Fields),
    /// A value that has at least one of these shapes. The keys of the fields are not used.
    AnyOf(Fields),
}

pub(super) type Fields = &'static [Field];

/// An object with anything in it.
pub(super) const ANY_OBJECT: Shape = Shape::Object(&[]);

/// What a string must hold.
#[derive(Clone, Copy)]
pub(super) enum Format {
    Uri,
    FileUri,
    Base64,
    MimeType,
    TraceParent,
}

/// A member of an object, in some revisions. A key has a row for each shape that it has had.
pub(super) struct Field {
    pub(super) key: &'static str,
    pub(super) shape: &'static Shape,
    pub(super) is_required: bool,
    /// The rule that a fault in it breaks, if that is not the rule of the object around it.
    pub(super) rule: Option<Rule>,
    since: Revision,
    until: Revision,
}

pub(super) const fn optional(key: &'static str, shape: &'static Shape) -> Field {
    Field {
        key,
        shape,
        is_required: false,
        rule: None,
        since: Revision::V2024_11_05,
        until: Revision::LATEST,
    }
}

pub(super) const fn required(key: &'static str, shape: &'static Shape) -> Field {
    Field {
        is_required: true,
        ..optional(key, shape)
    }
}

/// One case of [`Shape::Tagged`].
pub(super) const fn tag(value: &'static str, shape: &'static Shape) -> Field {
    optional(value, shape)
}

/// One case of [`Shape::AnyOf`].
pub(super) const fn either(shape: &'static Shape) -> Field {
    optional("", shape)
}

impl Field {
    pub(super) const fn since(self, since: Revision) -> Self {
        Self { since, ..self }
    }

    pub(super) const fn until(self, until: Revision) -> Self {
        Self { until, ..self }
    }

    pub(super) const fn only(self, revision: Revision) -> Self {
        self.since(revision).until(revision)
    }

    pub(super) const fn under(self, rule: Rule) -> Self {
        Self {
            rule: Some(rule),
            ..self
        }
    }

    pub(super) fn is_in(&self, revision: Revision) -> bool {
        self.since <= revision && revision <= self.until
    }
}

impl Shape {
    /// The shape in words, as they follow "expected".
    pub(super) fn describe(&self, revision: Revision) -> String {
        let words = match self {
            Self::Any => "a value",
            Self::Null => "null",
            Self::Boolean => "a boolean",
            Self::Number => "a number",
            Self::Fraction => "a number from 0 to 1",
            Self::Integer => "an integer",
            Self::Count => "an integer of 0 or more",
            Self::Text | Self::Formatted(_) => "a string",
            Self::Choice(choices) => return list_choices(choices.iter().copied()),
            Self::Id => "a string or an integer",
            Self::ListOf(_) => "an array",
            Self::ShortListOf(_, max) => return format!("an array of at most {max} items"),
            Self::MapOf(_)
            | Self::ExtensionsOf(_)
            | Self::Object(_)
            | Self::Meta(_)
            | Self::Tagged(..) => "an object",
            Self::AnyOf(cases) => {
                let cases = cases.iter().filter(|case| case.is_in(revision));
                let mut described: Vec<_> =
                    cases.map(|case| case.shape.describe(revision)).collect();
                described.dedup();
                return described.join(" or ");
            }
        };
        words.to_owned()
    }
}

/// The strings in quotes, as `"a"`, or as `one of "a", "b"`.
pub(super) fn list_choices<'a>(choices: impl Iterator<Item = &'a str>) -> String {
    let quoted: Vec<_> = choices.map(|choice| format!("{choice:?}")).collect();
    match &quoted[..] {
        [only] => only.clone(),
        _ => format!("one of {}", quoted.join(", ")),
    }
}
