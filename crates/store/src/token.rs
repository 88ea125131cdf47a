//! The signed statement of what a check observed: an in-toto Statement with the test-result predicate, in a DSSE
//! envelope. It is evidence, and never approval.

use std::fs;
use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use pem::{EncodeConfig, LineEnding, Pem};
use proofbox_report::{
    Evidence, EvidenceLevel, FileCoverage, Isolation, Kind, LineCoverage, Oid, Report, Reused, Verdict,
};
use proofbox_sandbox::{Context, Dirs};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::Error;

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
/// A bundle's seal has its own type, so that a seal and a token cannot be confused.
const SEAL_TYPE: &str = "application/vnd.proofbox.seal+sha256";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "https://in-toto.io/attestation/test-result/v0.1";
const CLAIMS_VERSION: u32 = 1;
/// The DER that precedes an Ed25519 key's 32 bytes in PKCS #8 and in a public key info (RFC 8410).
const PRIVATE: (&str, &[u8]) = ("PRIVATE KEY", b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20");
const PUBLIC: (&str, &[u8]) = ("PUBLIC KEY", b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00");

/// What proofbox adds to the predicate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claims {
    pub version: u32,
    pub check: String,
    pub verdict: Verdict,
    pub reasons: Vec<Kind>,
    pub base: Oid,
    pub tree: Oid,
    pub created: String,
    pub tests_passed: usize,
    /// Absent in older tokens.
    #[serde(default)]
    pub lines: Option<LineClaims>,
    /// The results that come from earlier runs.
    #[serde(default)]
    pub reused: Vec<Reused>,
    pub isolation: Option<Isolation>,
    /// The diff, the policy and every log.
    pub evidence: Vec<Evidence>,
}

/// Which changed lines a passing test or probe ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineClaims {
    pub total: usize,
    pub ran: usize,
    pub files: Vec<FileClaims>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileClaims {
    pub path: String,
    pub evidence: EvidenceLevel,
    pub untested: Vec<u32>,
}

impl LineClaims {
    fn of(coverage: &LineCoverage) -> Self {
        let file = |file: &FileCoverage| FileClaims {
            path: file.path.clone(),
            evidence: file.evidence,
            untested: file.untested_lines().collect(),
        };
        Self { total: coverage.total, ran: coverage.ran, files: coverage.files.iter().map(file).collect() }
    }
}

pub struct PublicKey(VerifyingKey);

pub(crate) struct MachineKey(SigningKey);

fn to_pem((label, prefix): (&str, &[u8]), key: &[u8; 32]) -> String {
    pem::encode_config(&Pem::new(label, [prefix, key].concat()), EncodeConfig::new().set_line_ending(LineEnding::LF))
}

fn from_pem((_, prefix): (&str, &[u8]), text: &str) -> Option<[u8; 32]> {
    pem::parse(text).ok()?.contents().strip_prefix(prefix)?.try_into().ok()
}

/// DSSE signs the type together with the payload.
fn signed_bytes(kind: &str, payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {kind} {} ", kind.len(), payload.len()).as_bytes(), payload].concat()
}

/// This machine's signature on a whole file, in Base64.
pub fn seal(dirs: &Dirs, file: &[u8]) -> Result<String, Error> {
    let signature = MachineKey::load(dirs)?.0.sign(&signed_bytes(SEAL_TYPE, crate::digest::of(file).as_bytes()));
    Ok(STANDARD.encode(signature.to_bytes()))
}

impl MachineKey {
    /// This machine's key, which is made when it is first needed.
    pub fn load(dirs: &Dirs) -> Result<Self, Error> {
        let file = Dirs::make(dirs.data.clone())?.join("signing-key.pem");
        if !file.exists() {
            let mut draft = tempfile::NamedTempFile::new_in(&dirs.data).doing("make a signing key")?;
            draft
                .write_all(to_pem(PRIVATE, &crate::digest::random()?).as_bytes())
                .and_then(|()| draft.as_file().sync_all())
                .doing("make a signing key")?;
            // If another process created the key first, that key is used.
            let _ = draft.persist_noclobber(&file);
            proofbox_disk::sync(std::slice::from_ref(&file)).doing("make a signing key")?;
        }
        let seed = from_pem(PRIVATE, &fs::read_to_string(&file).doing("read the signing key")?);
        let damaged = || {
            Error::Input(format!(
                "{} is no Ed25519 key; restore it, or remove it to start with a new one",
                file.display()
            ))
        };
        Ok(Self(SigningKey::from_bytes(&seed.ok_or_else(damaged)?)))
    }

    pub fn sign(&self, report: &Report) -> Value {
        let digest =
            |name: &str| report.evidence.iter().find(|evidence| evidence.name == name).map(|evidence| &evidence.sha256);
        let claims = Claims {
            version: CLAIMS_VERSION,
            check: report.id.clone(),
            verdict: report.verdict,
            reasons: report.reasons(),
            base: report.base.clone(),
            tree: report.tree.clone(),
            created: report.created.clone(),
            tests_passed: report.tests.passed,
            lines: report.lines.as_ref().map(LineClaims::of),
            reused: report.reused.clone(),
            isolation: report.isolation.clone(),
            evidence: report.evidence.clone(),
        };
        let statement = json!({
            "_type": STATEMENT_TYPE,
            "subject": [{"name": "change", "digest": {"sha256": digest("diff"), "gitTree": report.tree}}],
            "predicateType": PREDICATE_TYPE,
            "predicate": {
                "result": if report.verdict == Verdict::Pass { "PASSED" } else { "WARNED" },
                "configuration": [{"name": "base", "digest": {"gitCommit": report.base}}, {"name": "policy", "digest": {"sha256": digest("policy")}}],
                "proofbox": claims,
            },
        });
        let payload = statement.to_string().into_bytes();
        let signature = self.0.sign(&signed_bytes(PAYLOAD_TYPE, &payload));
        json!({"payloadType": PAYLOAD_TYPE, "payload": STANDARD.encode(payload), "signatures": [{"sig": STANDARD.encode(signature.to_bytes())}]})
    }
}

impl PublicKey {
    pub fn of_this_machine(dirs: &Dirs) -> Result<Self, Error> {
        Ok(Self(MachineKey::load(dirs)?.0.verifying_key()))
    }

    pub fn parse(pem: &str) -> Option<Self> {
        VerifyingKey::from_bytes(&from_pem(PUBLIC, pem)?).ok().map(Self)
    }

    pub fn pem(&self) -> String {
        to_pem(PUBLIC, self.0.as_bytes())
    }

    /// Whether the report's token is signed with this key, and matches the report.
    pub fn vouches_for(&self, report: &Report) -> bool {
        self.verify(report.token.as_ref().unwrap_or(&Value::Null)).is_ok_and(|claims| {
            (&claims.check, claims.verdict, &claims.base, &claims.tree, claims.reasons, &claims.evidence)
                == (&report.id, report.verdict, &report.base, &report.tree, report.reasons(), &report.evidence)
                && claims.lines == report.lines.as_ref().map(LineClaims::of)
                && claims.reused == report.reused
        })
    }

    pub fn has_sealed(&self, file: &[u8], seal: &str) -> bool {
        let signed = signed_bytes(SEAL_TYPE, crate::digest::of(file).as_bytes());
        let signature = STANDARD.decode(seal).ok().and_then(|bytes| Signature::from_slice(&bytes).ok());
        signature.is_some_and(|signature| self.0.verify_strict(&signed, &signature).is_ok())
    }

    /// The claims of a valid token. A good signature is not enough: the statement must be one of proofbox's.
    pub fn verify(&self, envelope: &Value) -> Result<Claims, String> {
        let decoded = |text: &Value| {
            STANDARD.decode(text.as_str()?).or_else(|_| URL_SAFE.decode(text.as_str().unwrap_or_default())).ok()
        };
        let payload = decoded(&envelope["payload"])
            .filter(|_| envelope["payloadType"] == PAYLOAD_TYPE)
            .ok_or("it is no DSSE envelope of an in-toto statement")?;
        let mut signatures = envelope["signatures"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|entry| Signature::from_slice(&decoded(&entry["sig"])?).ok());
        if !signatures.any(|signature| self.0.verify_strict(&signed_bytes(PAYLOAD_TYPE, &payload), &signature).is_ok())
        {
            return Err("it was altered, or signed with another key; name the signer's public key with --key".into());
        }
        let statement: Value = serde_json::from_slice(&payload).unwrap_or_default();
        let predicate = &statement["predicate"];
        if predicate["proofbox"]["version"].as_u64().is_some_and(|version| version > CLAIMS_VERSION.into()) {
            return Err("it was made by a newer proofbox; upgrade this one".into());
        }
        let claims = serde_json::from_value::<Claims>(predicate["proofbox"].clone()).ok();
        let claims = claims
            .filter(|_| statement["_type"] == STATEMENT_TYPE && statement["predicateType"] == PREDICATE_TYPE)
            .ok_or("it states something other than a proofbox check")?;
        match (claims.verdict, predicate["result"].as_str()) {
            (Verdict::Pass, Some("PASSED")) | (Verdict::Review, Some("WARNED")) => Ok(claims),
            _ => Err("its verdict is neither pass nor review".into()),
        }
    }
}
