//! Everything that differs between revisions of the protocol.

use std::str::FromStr;

use crate::error::UnknownName;

/// A revision of the specification.
///
/// Revisions up to 2025-11-25 form the *handshake* era, and 2026-07-28 opens the *stateless* era.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Revision {
    /// 2024-11-05.
    V2024_11_05,
    /// 2025-03-26.
    V2025_03_26,
    /// 2025-06-18.
    V2025_06_18,
    /// 2025-11-25.
    V2025_11_25,
    /// 2026-07-28.
    V2026_07_28,
}

impl Revision {
    /// Every revision, oldest first.
    pub const ALL: &'static [Self] = &[
        Self::V2024_11_05,
        Self::V2025_03_26,
        Self::V2025_06_18,
        Self::V2025_11_25,
        Self::V2026_07_28,
    ];
    /// The newest revision.
    pub const LATEST: Self = Self::V2026_07_28;
    /// The newest revision of the handshake era.
    pub const LATEST_HANDSHAKE: Self = Self::V2025_11_25;
    /// What an HTTP request speaks when nothing says otherwise.
    #[doc(hidden)]
    pub const ASSUMED_OVER_HTTP: Self = Self::V2025_03_26;

    /// The date, as it stands on the wire.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    /// Whether each request stands alone, with no handshake, session, ping or stream resumption.
    pub fn is_stateless(self) -> bool {
        self >= Self::V2026_07_28
    }

    /// Whether the revision can be spoken over `transport`.
    pub fn runs_on(self, transport: TransportKind) -> bool {
        !(self.is_stateless() && transport == TransportKind::Sse)
    }

    /// Whether JSON-RPC batches are allowed.
    pub fn has_batches(self) -> bool {
        self == Self::V2025_03_26
    }

    /// Whether HTTP requests must carry `MCP-Protocol-Version`.
    pub fn has_version_header(self) -> bool {
        self >= Self::V2025_06_18
    }

    /// Whether content can be audio.
    pub fn has_audio(self) -> bool {
        self >= Self::V2025_03_26
    }

    /// Whether content can be a link to a resource.
    pub fn has_resource_links(self) -> bool {
        self >= Self::V2025_06_18
    }

    /// Whether a server can ask the user for input.
    pub fn has_elicitation(self) -> bool {
        self >= Self::V2025_06_18
    }

    /// Whether structured content can be any JSON value, rather than only an object.
    pub fn has_any_structured_content(self) -> bool {
        self >= Self::V2026_07_28
    }

    /// Whether tasks are part of the protocol itself. Later revisions have them as an extension.
    pub fn has_core_tasks(self) -> bool {
        self == Self::V2025_11_25
    }

    /// Whether the keys of `_meta` have a prescribed form.
    pub(crate) fn has_meta_key_format(self) -> bool {
        self >= Self::V2025_06_18
    }

    /// Whether elicitation has modes and sampling has tools, each with a capability of its own.
    #[doc(hidden)]
    pub fn has_question_modes(self) -> bool {
        self >= Self::V2025_11_25
    }

    /// The JSON-RPC error code for a resource that does not exist.
    pub fn resource_not_found_code(self) -> i64 {
        if self.is_stateless() { -32602 } else { -32002 }
    }
}

impl FromStr for Revision {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        let name = text.trim();
        let found = Self::ALL.iter().find(|revision| revision.as_str() == name);
        found
            .copied()
            .ok_or_else(|| UnknownName::new("revision", text, Self::ALL))
    }
}

/// A way of carrying messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TransportKind {
    /// Streamable HTTP.
    Http,
    /// The older HTTP+SSE.
    Sse,
    /// One message a line, over standard streams or any other byte stream.
    Stdio,
}

impl TransportKind {
    /// Every transport.
    pub const ALL: &'static [Self] = &[Self::Http, Self::Sse, Self::Stdio];

    /// The short name: `http`, `sse` or `stdio`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Sse => "sse",
            Self::Stdio => "stdio",
        }
    }
}

impl FromStr for TransportKind {
    type Err = UnknownName;

    /// Takes the short names and the spellings that editors use, such as `streamable-http`.
    fn from_str(text: &str) -> Result<Self, UnknownName> {
        let letters: String = text.chars().filter(|c| c.is_alphanumeric()).collect();
        match letters.to_lowercase().as_str() {
            "http" | "streamablehttp" | "streamable" => Ok(Self::Http),
            "sse" | "httpsse" => Ok(Self::Sse),
            "stdio" => Ok(Self::Stdio),
            _ => Err(UnknownName::new("transport", text, Self::ALL)),
        }
    }
}

/// Implements `Display` and serde's traits through `as_str` and `FromStr`.
macro_rules! impl_display_and_serde {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D>(deserializer: D) -> Result<Self, D::Error>
            where
                D: serde::Deserializer<'de>,
            {
                let text = <String as serde::Deserialize>::deserialize(deserializer)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

pub(crate) use impl_display_and_serde;

impl_display_and_serde!(Revision, TransportKind);
