//! TLS on top of any byte stream.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use rustls::{
    CertificateError, ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, pem::PemObject},
};
use tokio_rustls::TlsConnector;

use super::connector::Io;
use crate::error::Error;

/// The host's TLS settings, and the connector that is built from them.
#[derive(Default)]
pub(crate) struct TlsOptions {
    /// PEM certificates to trust besides the system's roots.
    extra_roots: Vec<Vec<u8>>,
    provider: Option<Arc<CryptoProvider>>,
    /// Built on the first HTTPS connection, since reading the system's roots is slow.
    connector: OnceLock<Result<TlsConnector, Error>>,
}

/// A clone is made in order to change the settings, so it does not keep the connector.
impl Clone for TlsOptions {
    fn clone(&self) -> Self {
        Self {
            extra_roots: self.extra_roots.clone(),
            provider: self.provider.clone(),
            connector: OnceLock::new(),
        }
    }
}

impl TlsOptions {
    pub(crate) fn with_root(mut self, pem: Vec<u8>) -> Self {
        self.extra_roots.push(pem);
        self
    }

    pub(crate) fn with_provider(self, provider: Arc<CryptoProvider>) -> Self {
        Self {
            provider: Some(provider),
            ..self
        }
    }

    pub(super) async fn connect(
        &self,
        host: &str,
        socket: Box<dyn Io>,
    ) -> Result<Box<dyn Io>, Error> {
        let connector = self
            .connector
            .get_or_init(|| self.build_connector())
            .clone()?;
        let name = ServerName::try_from(host.to_owned())
            .map_err(|error| Error::transport(format_args!("{host} is no name for TLS"), error))?;
        match connector.connect(name, socket).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) => {
                let advice = advice_for(&error);
                Err(Error::transport(
                    format_args!("TLS with {host} failed{advice}"),
                    error,
                ))
            }
        }
    }

    pub(crate) fn provider(&self) -> Result<Arc<CryptoProvider>, Error> {
        self.provider
            .clone()
            .or_else(default_provider)
            .ok_or_else(|| {
                Error::usage("HTTPS needs a provider: enable `tls-ring` or call `crypto_provider`")
            })
    }

    fn build_connector(&self) -> Result<TlsConnector, Error> {
        let roots = self.roots()?;
        let provider = self.provider()?;
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(Error::usage)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }

    fn roots(&self) -> Result<RootCertStore, Error> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        for pem in &self.extra_roots {
            let certificates = CertificateDer::pem_slice_iter(pem).flatten();
            let (added, _ignored) = roots.add_parsable_certificates(certificates);
            if added == 0 {
                return Err(Error::usage(
                    "an extra root holds no PEM certificate; \
                     it should begin with -----BEGIN CERTIFICATE-----",
                ));
            }
        }
        Ok(roots)
    }
}

#[cfg(feature = "tls-ring")]
#[allow(
    deprecated,
    reason = "ring lacks post-quantum algorithms but builds anywhere; `crypto_provider` swaps it"
)]
fn default_provider() -> Option<Arc<CryptoProvider>> {
    Some(Arc::new(rustls::crypto::ring::default_provider()))
}

/// The provider that the host has installed for its process, if any.
#[cfg(not(feature = "tls-ring"))]
fn default_provider() -> Option<Arc<CryptoProvider>> {
    CryptoProvider::get_default().cloned()
}

/// What to try after a handshake failed in one of the common ways. Otherwise it is empty.
fn advice_for(error: &io::Error) -> &'static str {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            " (for a private CA, add its root certificate)"
        }
        Some(rustls::Error::InvalidMessage(_)) => " (if the server speaks plain HTTP, use http://)",
        _ => "",
    }
}
