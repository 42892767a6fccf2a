//! Learning secrets from the traffic, so that they are masked where a peer repeats them.

use std::{
    collections::HashSet,
    ops::Range,
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

use super::{
    Masker, free_text, names,
    values::{self, Values},
};

/// How many secrets are remembered. The oldest are forgotten.
const MAX_SECRETS: usize = 4096;
/// A shorter secret would also be found in ordinary text, and masking would spoil that.
const MIN_SECRET_BYTES: usize = 6;
/// A longer secret is not remembered, so that a peer cannot fill the memory.
const MAX_SECRET_BYTES: usize = 4096;
/// A shorter cookie is a setting, such as `dark` or `en-US`.
const MIN_COOKIE_BYTES: usize = 8;
/// How many public values are remembered, and how long each may be.
const MAX_PUBLIC: usize = 100_000;
const MAX_PUBLIC_BYTES: usize = 200;

/// What a masker and all its clones have learned.
#[derive(Clone, Default)]
pub(super) struct Learned(Arc<RwLock<State>>);

#[derive(Default)]
struct State {
    secrets: Values,
    /// How many secrets were ever added.
    count: u64,
    /// The values that are no secrets, each with the normalized name that it stands under.
    public: HashSet<(String, String)>,
}

impl Learned {
    fn read(&self) -> RwLockReadGuard<'_, State> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_shared_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn is_public(&self, normalized: &str, value: &str) -> bool {
        let public = &self.read().public;
        !public.is_empty() && public.contains(&(normalized.to_owned(), value.to_owned()))
    }

    /// Adds the places of the secrets in `text` to `found`. A plain word counts only as a whole one.
    pub(super) fn find_in(&self, text: &str, found: &mut Vec<Range<usize>>) {
        let mut places = Vec::new();
        self.read().secrets.find_in(text, &mut places);
        found.extend(places.into_iter().filter(|place| {
            let is_within_a_word = text[..place.start].ends_with(char::is_alphabetic)
                || text[place.end..].starts_with(char::is_alphabetic);
            !(is_within_a_word && names::is_plain_word(&text[place.clone()]))
        }));
    }
}

/// The parts of the value of a secret header, variable or key that a peer might repeat by themselves.
pub(super) fn secret_parts(name: &str, value: &str) -> Vec<String> {
    let value = value.trim();
    if name.to_lowercase().ends_with("authorization")
        && let Some((scheme, token)) = value.rsplit_once(' ')
    {
        let mut parts = vec![token.to_owned()];
        if scheme.eq_ignore_ascii_case("basic") {
            // Some services take their key as the user, with no password.
            let secret = |(user, password): (String, String)| {
                if password.is_empty() { user } else { password }
            };
            parts.extend(values::decode_basic(token).map(secret));
        }
        return parts;
    }
    let mut parts = vec![value.to_owned()];
    if names::is_cookie_header(name) {
        parts.extend(
            free_text::cookie_values(value, 0)
                .into_iter()
                .map(|it| value[it].to_owned()),
        );
        parts.retain(|cookie| cookie.len() >= MIN_COOKIE_BYTES);
    }
    parts
}

impl Masker {
    /// This masker with a new memory, which it shares with its clones and with each masker that is
    /// given it through [`and`](Self::and). Only such a masker can learn.
    #[must_use]
    pub fn learning(mut self) -> Self {
        self.learned.push(Learned::default());
        self
    }

    /// Remembers the secrets that their name or their look shows in a body.
    pub fn learn(&self, text: &str) {
        let mut found = Vec::new();
        // The search for known secrets is built anew after each one, and is not needed here.
        let finder = Self {
            skips_known: true,
            ..self.clone()
        };
        finder.mask_text(text, 0, &mut |name, value| {
            if found.len() < MAX_SECRETS && value.len() <= MAX_SECRET_BYTES {
                found.push((crate::text::prefix(name, 100).to_owned(), value.to_owned()));
            }
        });
        for (name, value) in found {
            self.remember(&name, &value);
        }
    }

    /// Remembers the value of the header or variable `name`, if that is a secret.
    pub fn learn_named(&self, name: &str, value: &str) {
        if self.is_secret_under(name, value) {
            self.remember(name, value);
        }
    }

    /// The start of `error`, which says why `json` could not be decoded, masked and safe to print.
    /// Such an error quotes a value without the name that shows it to be a secret.
    #[doc(hidden)]
    pub fn excerpt_of_decoding_error(&self, error: &str, json: &str, max_bytes: usize) -> String {
        let masker = self.clone().learning();
        masker.learn(json);
        // A number is too common to be learned, so it is shown only if the masked JSON has it.
        let masked_json = masker.mask(json);
        let is_hidden = |part: &str| part.parse::<f64>().is_ok() && !masked_json.contains(part);
        let parts = error
            .split('`')
            .map(|part| if is_hidden(part) { Self::MASK } else { part });
        masker.excerpt(parts.collect::<Vec<_>>().join("`").as_bytes(), max_bytes)
    }

    fn remember(&self, name: &str, value: &str) {
        let Some(learned) = self.learned.last() else {
            return;
        };
        let has_words = names::often_has_words(&names::normalize(name));
        for secret in secret_parts(name, value) {
            let is_ordinary =
                names::is_common_word(&secret) || (has_words && names::is_plain_word(&secret));
            let mut state = learned.write();
            if (MIN_SECRET_BYTES..=MAX_SECRET_BYTES).contains(&secret.len())
                && !is_ordinary
                && !secret.contains(Self::MASK)
                && !state.secrets.contains(&secret)
            {
                state.secrets.add(&secret, MAX_SECRETS);
                state.count += 1;
            }
        }
    }

    /// Remembers that `value` is no secret under `name`, as when a schema offers it as a choice.
    pub fn learn_public(&self, name: &str, value: &str) {
        if let Some(learned) = self.learned.last()
            && name.len() + value.len() <= MAX_PUBLIC_BYTES
            && let public = &mut learned.write().public
            && public.len() < MAX_PUBLIC
        {
            public.insert((names::normalize(name), value.to_owned()));
        }
    }

    /// How many secrets have been learned so far.
    pub fn learned_count(&self) -> u64 {
        self.learned
            .iter()
            .map(|learned| learned.read().count)
            .sum()
    }
}
