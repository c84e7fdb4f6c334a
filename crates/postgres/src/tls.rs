//! Checks a server's certificate as far as `sslmode` asks.
//!
//! rustls reads certificates by the web's rules. Those that PostgreSQL's manual has people make break
//! them: they are X.509 v1, or their own authority, and have their name only in the subject.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;
use webpki::RawPublicKeyEntity;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::{Certificate, TbsCertificate};

use crate::error::SyncError;

/// Which servers to believe.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Trust {
    /// Encrypts without asking who is there, as libpq does for `prefer` and `require`.
    Anyone,
    /// Without a file, the system's authorities count.
    Signed {
        check_name: bool,
        roots_file: Option<PathBuf>,
    },
}

impl Trust {
    pub(crate) fn connector(&self) -> Result<MakeRustlsConnect, SyncError> {
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds everywhere"
        )]
        let provider = Arc::new(ring::default_provider());
        let (roots, check_name) = match self {
            Self::Anyone => (None, false),
            Self::Signed {
                check_name,
                roots_file,
            } => (Some(read_roots(roots_file.as_deref())?), *check_name),
        };
        let verifier = Verifier {
            roots,
            check_name,
            algorithms: provider.signature_verification_algorithms,
        };
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

fn read_roots(file: Option<&Path>) -> Result<Roots, SyncError> {
    let failure = |reason| SyncError::RootCertificates {
        path: file.unwrap_or("system".as_ref()).into(),
        reason,
    };
    let certificates: Vec<CertificateDer> = match file {
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .map_err(|error| failure(error.to_string()))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut authorities = RootCertStore::empty();
    authorities.add_parsable_certificates(certificates.iter().cloned());
    if authorities.is_empty() {
        return Err(failure("there are none".into()));
    }
    Ok(Roots {
        authorities,
        from_file: if file.is_some() { certificates } else { Vec::new() },
    })
}

#[derive(Debug)]
struct Roots {
    authorities: RootCertStore,
    /// A server that shows one of these very certificates needs no authority.
    from_file: Vec<CertificateDer<'static>>,
}

#[derive(Debug)]
struct Verifier {
    roots: Option<Roots>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else {
            return Ok(ServerCertVerified::assertion());
        };
        if roots.from_file.contains(certificate) {
            check_dates(&fields(certificate)?, now)?;
        } else {
            let (parsed, algorithms) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &roots.authorities,
                intermediates,
                now,
                algorithms,
            )?;
        }
        if self.check_name {
            // The common name is accepted only with a root file, because public authorities do not vouch for it.
            if !roots.from_file.is_empty()
                && let Ok(fields) = fields(certificate)
                && fields.filter::<SubjectAltName>().next().is_none()
            {
                check_common_name(&fields, name)?;
            } else {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        // rustls has no such check against a bare key. A scheme of TLS 1.2 can stand for several curves.
        let key = public_key(certificate)?;
        let key = RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        let schemes = self
            .algorithms
            .mapping
            .iter()
            .filter(|(scheme, _)| *scheme == signature.scheme);
        let mut algorithms = schemes.flat_map(|(_, algorithms)| *algorithms);
        if algorithms.any(|algorithm| {
            key.verify_signature(*algorithm, message, signature.signature())
                .is_ok()
        }) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &public_key(certificate)?, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn fields(certificate: &CertificateDer<'_>) -> Result<TbsCertificate, CertificateError> {
    Ok(Certificate::from_der(certificate)
        .map_err(|_| CertificateError::BadEncoding)?
        .tbs_certificate)
}

fn public_key(
    certificate: &CertificateDer<'_>,
) -> Result<SubjectPublicKeyInfoDer<'static>, CertificateError> {
    // Each of the two parsers takes some certificates that the other refuses.
    if let Ok(parsed) = ParsedCertificate::try_from(certificate) {
        return Ok(parsed.subject_public_key_info());
    }
    let key = fields(certificate)?.subject_public_key_info.to_der();
    Ok(key.map_err(|_| CertificateError::BadEncoding)?.into())
}

fn check_dates(fields: &TbsCertificate, now: UnixTime) -> Result<(), CertificateError> {
    if now.as_secs() < fields.validity.not_before.to_unix_duration().as_secs() {
        Err(CertificateError::NotValidYet)
    } else if now.as_secs() > fields.validity.not_after.to_unix_duration().as_secs() {
        Err(CertificateError::Expired)
    } else {
        Ok(())
    }
}

/// libpq's rule for a certificate without alternative names. A leading `*` stands for one label.
fn check_common_name(fields: &TbsCertificate, name: &ServerName<'_>) -> Result<(), CertificateError> {
    let mut attributes = fields.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = attributes.find(|attribute| attribute.oid == COMMON_NAME);
    let common_name = common_name.map_or(&[][..], |attribute| attribute.value.value());
    let host = name.to_str();
    let is_match = match (common_name.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, host_domain))) => domain.eq_ignore_ascii_case(host_domain.as_bytes()),
        _ => common_name.eq_ignore_ascii_case(host.as_bytes()),
    };
    if is_match {
        return Ok(());
    }
    let presented = vec![String::from_utf8_lossy(common_name).escape_debug().to_string()];
    Err(CertificateError::NotValidForNameContext {
        expected: name.to_owned(),
        presented,
    })
}
