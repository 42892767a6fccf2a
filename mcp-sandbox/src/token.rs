use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// A bearer token. `Debug` hides it.
#[derive(Debug, Clone)]
pub struct Token(SecretString);

impl Token {
    /// A token that someone else chose.
    pub fn new(token: &str) -> Self {
        Self(token.into())
    }

    /// 256 random bits, behind a prefix that maskers and secret scanners can recognize.
    pub fn generate() -> Self {
        Self(format!("mcpt_{}", random_hex::<32>()).into())
    }

    /// The token in the clear.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// What is stored in its place. A fast hash will do, as a generated token cannot be guessed.
    pub(crate) fn hash(&self) -> String {
        hex(&Sha256::digest(self.expose()))
    }

    /// Compares in constant time.
    pub(crate) fn has_hash(&self, hash: &str) -> bool {
        self.hash().as_bytes().ct_eq(hash.as_bytes()).into()
    }
}

pub(crate) fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    hex(&bytes)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
