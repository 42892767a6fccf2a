//! Findings that the user has accepted.

use std::fmt;

use super::finding::Finding;

/// A rule that may be broken, by anything or by one subject. It is written `RULE` or `RULE:NAME`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Allowance {
    rule: String,
    name: Option<String>,
}

impl Allowance {
    /// Takes the rule in any case, and with `_` for `-`. The name may hold colons, as a URI does.
    pub fn new(written: &str) -> Self {
        let (rule, name) = match written.split_once(':') {
            Some((rule, name)) => (rule, Some(name.trim().to_owned())),
            None => (written, None),
        };
        Self {
            rule: normalize(rule),
            name,
        }
    }

    /// The rule's name.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// Whether `finding` is one of those that are accepted.
    pub fn covers(&self, finding: &Finding) -> bool {
        let subject = finding.subject().name();
        normalize(finding.rule()) == self.rule
            && self.name.as_ref().is_none_or(|name| name == subject)
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{}:{name}", self.rule),
            None => f.write_str(&self.rule),
        }
    }
}

fn normalize(rule: &str) -> String {
    rule.trim().to_lowercase().replace('_', "-")
}
