//! The signed JWT by which a client proves who it is, as `private_key_jwt` in RFC 7523.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use oauth2::CsrfToken;
use rustls::{
    SignatureScheme,
    crypto::CryptoProvider,
    pki_types::{PrivateKeyDer, pem::PemObject},
};
use serde_json::json;

use crate::error::Error;

pub(super) const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

const LIFETIME_SECONDS: u64 = 300;

/// Each way of signing, with its name in a JWT, and for ECDSA the size of a number of its curve.
const ALGORITHMS: [(SignatureScheme, &str, Option<usize>); 4] = [
    (SignatureScheme::ECDSA_NISTP256_SHA256, "ES256", Some(32)),
    (SignatureScheme::ECDSA_NISTP384_SHA384, "ES384", Some(48)),
    (SignatureScheme::ED25519, "EdDSA", None),
    (SignatureScheme::RSA_PKCS1_SHA256, "RS256", None),
];

/// A client's private key.
#[derive(Clone)]
pub(super) struct ClientKey {
    pub(super) pem: Vec<u8>,
    /// Its `kid` among the keys that the authorization server has of this client.
    pub(super) id: Option<String>,
}

impl ClientKey {
    /// A new assertion that `client` is speaking to `issuer`. The provider is that of TLS.
    pub(super) fn assertion(
        &self,
        provider: &CryptoProvider,
        client: &str,
        issuer: &str,
    ) -> Result<String, Error> {
        // The parser's own error may quote a line of the key.
        let pem = String::from_utf8_lossy(&self.pem);
        let der = PrivateKeyDer::from_pem_slice(pem.trim_start_matches('\u{feff}').as_bytes())
            .map_err(|_| {
                Error::usage("the client's key is no PEM private key, or it is encrypted")
            })?;
        let key = provider.key_provider.load_private_key(der).ok();
        let found = ALGORITHMS.iter().find_map(|(scheme, name, size)| {
            Some((key.as_ref()?.choose_scheme(&[*scheme])?, name, size))
        });
        let Some((signer, algorithm, number_bytes)) = found else {
            return Err(Error::usage(
                "the client's key must be P-256, P-384, Ed25519, or RSA of 2048 bits or more",
            ));
        };

        let mut header = json!({ "alg": algorithm, "typ": "JWT" });
        if let Some(id) = &self.id {
            header["kid"] = id.as_str().into();
        }
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs();
        let claims = json!({
            "iss": client,
            "sub": client,
            "aud": issuer,
            "iat": now,
            "exp": now + LIFETIME_SECONDS,
            "jti": CsrfToken::new_random().secret(),
        });
        let signed = [header, claims]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let mut signature = signer
            .sign(signed.as_bytes())
            .map_err(Error::authorization)?;
        if let Some(size) = number_bytes {
            signature = fixed_width(&signature, *size)
                .ok_or_else(|| Error::authorization("the signature is no pair of numbers"))?;
        }
        Ok(format!(
            "{signed}.{}",
            BASE64_URL_SAFE_NO_PAD.encode(signature)
        ))
    }
}

/// TLS writes the two numbers of an ECDSA signature in DER, and a JWT with `size` bytes each. On
/// these curves each tag and each length is one byte.
fn fixed_width(der: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut rest = der.get(2..)?;
    let mut numbers = Vec::new();
    for _ in 0..2 {
        let (number, after) = rest.get(2..)?.split_at_checked(usize::from(rest[1]))?;
        let digits = &number[number.len().saturating_sub(size)..];
        numbers.resize(numbers.len() + size - digits.len(), 0);
        numbers.extend(digits);
        rest = after;
    }
    Some(numbers)
}

#[cfg(test)]
mod tests {
    use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
    use serde_json::Value;

    use super::*;

    #[expect(deprecated, reason = "any provider can sign")]
    fn sign(pem: &str) -> Result<String, Error> {
        let key = ClientKey {
            pem: pem.into(),
            id: Some("first".to_owned()),
        };
        key.assertion(
            &rustls::crypto::ring::default_provider(),
            "robot",
            "https://issuer.example",
        )
    }

    #[test]
    fn the_public_key_verifies_an_assertion_of_each_kind() {
        let kinds: [(_, &dyn VerificationAlgorithm, _); 3] = [
            (
                &rcgen::PKCS_ECDSA_P256_SHA256,
                &signature::ECDSA_P256_SHA256_FIXED,
                "ES256",
            ),
            (
                &rcgen::PKCS_ECDSA_P384_SHA384,
                &signature::ECDSA_P384_SHA384_FIXED,
                "ES384",
            ),
            (&rcgen::PKCS_ED25519, &signature::ED25519, "EdDSA"),
        ];
        for (kind, verifier, name) in kinds {
            let pair = rcgen::KeyPair::generate_for(kind).unwrap();
            let from_notepad = format!("\u{feff}{}", pair.serialize_pem().replace('\n', "\r\n"));
            for pem in [pair.serialize_pem(), from_notepad] {
                let jwt = sign(&pem).unwrap();
                let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
                let parts: Vec<_> = jwt.split('.').map(decode).collect();
                let signed = jwt.rsplit_once('.').unwrap().0;
                let public = UnparsedPublicKey::new(verifier, pair.public_key_raw());
                public.verify(signed.as_bytes(), &parts[2]).unwrap();

                let [header, claims] =
                    [0, 1].map(|at| serde_json::from_slice::<Value>(&parts[at]).unwrap());
                assert_eq!(header, json!({ "alg": name, "typ": "JWT", "kid": "first" }));
                assert_eq!(
                    [&claims["iss"], &claims["sub"], &claims["aud"]],
                    ["robot", "robot", "https://issuer.example"]
                );
            }
        }
    }

    #[test]
    fn what_is_no_key_is_refused_unquoted() {
        let error = sign("-----BEGIN PRIVATE KEY-----\nhunter2!")
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("no PEM private key") && !error.contains("hunter2"),
            "{error}"
        );
    }

    #[test]
    fn numbers_lose_their_sign_byte_and_gain_their_leading_zeros() {
        let der = [0x30, 8, 2, 3, 0, 0x80, 1, 2, 1, 7];
        assert_eq!(super::fixed_width(&der, 2).unwrap(), [0x80, 1, 0, 7]);
    }
}
