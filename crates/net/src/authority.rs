//! A certificate authority for one sandbox. Its key is only ever in proofbox's memory.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, SystemTime};

use base64::Engine;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::locked;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// Variables by which programs find the certificates that they trust.
const BUNDLE_VARIABLES: [&str; 12] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "NPM_CONFIG_CAFILE",
    "npm_config_cafile",
    "AWS_CA_BUNDLE",
    "HTTPLIB2_CA_CERTS",
    "DENO_CERT",
];

/// The system's root certificates, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`.
pub(crate) static MACHINE_ROOTS: LazyLock<Vec<CertificateDer<'static>>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

/// rustls discourages ring for its lack of a post-quantum key exchange; the other provider is far heavier to build.
#[allow(deprecated)]
pub(crate) fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// For proofbox's own connections to the real hosts.
pub(crate) static CLIENT: LazyLock<Result<Arc<ClientConfig>, rustls::Error>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(MACHINE_ROOTS.iter().cloned());
    let config = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let mut config = config.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config))
});

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: CertificateDer<'static>,
    servers: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

/// Strict clients want a subject, key identifiers, and at most 398 days.
fn params(names: Vec<String>, subject: &str) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, subject);
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = (SystemTime::now() + 365 * DAY).into();
    params.use_authority_key_identifier_extension = true;
    Ok(params)
}

impl Authority {
    pub fn new() -> io::Result<Self> {
        let make = || {
            let mut params = params(Vec::new(), "proofbox, for one sandbox")?;
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
            let key = KeyPair::generate()?;
            let certificate = params.self_signed(&key)?.der().clone();
            Ok::<_, rcgen::Error>(Self { issuer: Issuer::new(params, key), certificate, servers: Mutex::default() })
        };
        make().map_err(io::Error::other)
    }

    pub(crate) fn server(&self, name: &str) -> io::Result<Arc<ServerConfig>> {
        if let Some(known) = locked(&self.servers).get(name) {
            return Ok(Arc::clone(known));
        }
        let issue = || {
            let own = if name == "localhost" { vec![name.into(), "127.0.0.1".into()] } else { vec![name.into()] };
            let mut params = params(own, "a host, through proofbox")?;
            params.is_ca = IsCa::ExplicitNoCa;
            params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            let key = KeyPair::generate()?;
            Ok::<_, rcgen::Error>((params.signed_by(&key, &self.issuer)?, key))
        };
        let (certificate, key) = issue().map_err(io::Error::other)?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())
            .map_err(io::Error::other)?;
        config.alpn_protocols = vec![b"http/1.1".into(), b"http/1.0".into()];
        Ok(Arc::clone(locked(&self.servers).entry(name.to_owned()).or_insert(Arc::new(config))))
    }

    fn trusted(&self) -> Vec<&[u8]> {
        MACHINE_ROOTS.iter().chain([&self.certificate]).map(|certificate| &**certificate).collect()
    }

    /// The files that make programs trust this authority beside the machine's own, if they are put in `folder`.
    pub fn files(&self, folder: &str) -> [(String, Vec<u8>); 2] {
        let trusted = self.trusted();
        let pem = |certificate: &&[u8]| {
            let lines =
                certificate.chunks(48).map(|line| base64::engine::general_purpose::STANDARD.encode(line) + "\n");
            format!("-----BEGIN CERTIFICATE-----\n{}-----END CERTIFICATE-----\n", lines.collect::<String>())
        };
        let bundle: String = trusted.iter().map(pem).collect();
        [(format!("{folder}/trusted.pem"), bundle.into()), (format!("{folder}/trusted.jks"), java_key_store(&trusted))]
    }

    /// The variables that point to the files of [`Authority::files`].
    pub fn environment(folder: &str) -> Vec<(String, String)> {
        let java = ("JAVA_TOOL_OPTIONS".into(), format!("-Djavax.net.ssl.trustStore={folder}/trusted.jks"));
        BUNDLE_VARIABLES.iter().map(|name| ((*name).into(), format!("{folder}/trusted.pem"))).chain([java]).collect()
    }
}

/// Java reads no PEM as a trust store. This is its JKS format, under the customary password.
fn java_key_store(certificates: &[&[u8]]) -> Vec<u8> {
    const HEAD: [u32; 2] = [0xfeed_feed, 2];
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store: Vec<u8> = HEAD.into_iter().chain([certificates.len() as u32]).flat_map(u32::to_be_bytes).collect();
    for (number, certificate) in certificates.iter().enumerate() {
        let (date, length) = (0u64.to_be_bytes(), (certificate.len() as u32).to_be_bytes());
        let alias = text(&number.to_string());
        store.extend(
            [&TRUSTED_CERTIFICATE.to_be_bytes()[..], &alias, &date, &text("X.509"), &length, certificate].concat(),
        );
    }
    let password: Vec<u8> = "changeit".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let signed = [&password, &b"Mighty Aphrodite"[..], &store].concat();
    store.extend(ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, &signed).as_ref());
    store
}
