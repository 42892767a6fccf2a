//! The settings that a host lets its users fill in.

use std::{collections::BTreeMap, ops::RangeInclusive, time::Duration};

use mcp_testkit_core::{journal::Verbosity, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{builder::ListenerBuilder, normalize_path};

/// A listener's settings as a user fills them in: each is text or a number, and blank means its
/// default. They deserialize from a map of the keys in [`FIELDS`](Self::FIELDS).
///
/// ```
/// use mcp_testkit_listener::Settings;
///
/// let form = r#"{ "port": "8080", "worker_threads": 0 }"#;
/// let settings: Settings = serde_json::from_str(form).unwrap();
/// let error = settings.listener_builder().unwrap_err();
/// let message = r#"Worker threads must be a whole number of at least 1, not "0""#;
/// assert_eq!(error.to_string(), message);
///
/// // With no port, there is nothing to start.
/// assert!(Settings::default().listener_builder().unwrap().is_none());
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Settings(BTreeMap<String, Value>);

/// One setting, described for a form.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SettingField {
    /// The key in [`Settings`].
    pub key: &'static str,
    /// What a form calls it.
    pub label: &'static str,
    /// The value that a blank stands for.
    pub default: &'static str,
    /// A sentence for the user.
    pub help: &'static str,
}

const PORT: SettingField = SettingField {
    key: "port",
    label: "Port",
    default: "",
    help: "1 to 65535, or \"auto\" for a free port. When empty, the listener does not start.",
};
const SSE_ENDPOINT: SettingField = SettingField {
    key: "sse_endpoint",
    label: "SSE endpoint",
    default: "/sse",
    help: "The path of the HTTP+SSE stream.",
};
const WORKERS: SettingField = SettingField {
    key: "worker_threads",
    label: "Worker threads",
    default: "50",
    help: "How many messages are processed at once.",
};
const HEARTBEAT: SettingField = SettingField {
    key: "heartbeat_interval",
    label: "Heartbeat interval",
    default: "15",
    help: "Seconds between comments on an open stream.",
};
const LOG_LEVEL: SettingField = SettingField {
    key: "log_level",
    label: "Log level",
    default: "2",
    help: "1 error, 2 warn, 3 info, 4 debug.",
};

/// A setting that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SettingsError {
    key: String,
    message: String,
}

impl SettingsError {
    /// The key of the setting, so that a form can mark its field.
    pub fn key(&self) -> &str {
        &self.key
    }
}

impl Settings {
    /// All settings, in the order for a form.
    pub const FIELDS: &'static [SettingField] =
        &[PORT, SSE_ENDPOINT, WORKERS, HEARTBEAT, LOG_LEVEL];

    /// Sets the setting `key`.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    /// Checks every setting. Gives a builder that does not verify on drop, or `None` if the port
    /// is empty and the listener should not start.
    ///
    /// # Errors
    ///
    /// With the first setting that breaks its rule.
    pub fn listener_builder(&self) -> Result<Option<ListenerBuilder>, SettingsError> {
        self.check_keys()?;
        let port = self.port()?;
        let at_least_one = |field| self.number(field, 1..=u32::MAX, "a whole number of at least 1");
        let builder = ListenerBuilder::default()
            .verify_on_drop(false)
            .sse_path(&self.sse_path()?)
            .workers(at_least_one(WORKERS)? as usize)
            .heartbeat(Duration::from_secs(at_least_one(HEARTBEAT)?.into()))
            .verbosity(self.verbosity()?);
        Ok(port.map(|port| builder.port(port)))
    }

    fn check_keys(&self) -> Result<(), SettingsError> {
        let known: Vec<_> = Self::FIELDS.iter().map(|field| field.key).collect();
        let Some(key) = self.0.keys().find(|key| !known.contains(&key.as_str())) else {
            return Ok(());
        };
        let message = format!(
            "There is no setting {key:?}; the settings are {}",
            known.join(", ")
        );
        Err(SettingsError {
            key: key.clone(),
            message,
        })
    }

    fn port(&self) -> Result<Option<u16>, SettingsError> {
        match self.text(PORT).to_lowercase().as_str() {
            "" => Ok(None),
            "auto" => Ok(Some(0)),
            _ => {
                let wanted = "a whole number from 1 to 65535, or \"auto\" for a free port";
                Ok(Some(self.number(PORT, 1..=65535, wanted)? as u16))
            }
        }
    }

    /// The setting as text, or its default if it is blank.
    fn text(&self, field: SettingField) -> String {
        match self.0.get(field.key) {
            None | Some(Value::Null) => field.default.to_owned(),
            Some(Value::String(text)) if text.trim().is_empty() => field.default.to_owned(),
            Some(Value::String(text)) => text.trim().to_owned(),
            Some(other) => other.to_string(),
        }
    }

    fn error(&self, field: SettingField, wanted: &str) -> SettingsError {
        SettingsError {
            key: field.key.to_owned(),
            message: format!(
                "{} must be {wanted}, not {:?}",
                field.label,
                text::prefix(&self.text(field), 60)
            ),
        }
    }

    fn number(
        &self,
        field: SettingField,
        range: RangeInclusive<u32>,
        wanted: &str,
    ) -> Result<u32, SettingsError> {
        let text = self.text(field);
        // A form may send a whole number as a float.
        match text.strip_suffix(".0").unwrap_or(&text).parse() {
            Ok(number) if range.contains(&number) => Ok(number),
            _ => Err(self.error(field, wanted)),
        }
    }

    fn sse_path(&self) -> Result<String, SettingsError> {
        let path = normalize_path(&self.text(SSE_ENDPOINT));
        let is_plain = path
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte));
        if !is_plain || matches!(path.as_str(), "" | "/mcp" | "/messages") {
            return Err(self.error(
                SSE_ENDPOINT,
                "a plain path such as /sse, other than /, /mcp and /messages",
            ));
        }
        Ok(path)
    }

    fn verbosity(&self) -> Result<Verbosity, SettingsError> {
        match self.text(LOG_LEVEL).to_lowercase().as_str() {
            "1" | "error" => Ok(Verbosity::Error),
            "2" | "warn" => Ok(Verbosity::Warn),
            "3" | "info" => Ok(Verbosity::Info),
            "4" | "debug" => Ok(Verbosity::Debug),
            _ => Err(self.error(LOG_LEVEL, "1 (error), 2 (warn), 3 (info) or 4 (debug)")),
        }
    }
}
