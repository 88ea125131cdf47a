//! A check as one file: the page, the report and all evidence, with a signature on the whole.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofbox_report::{Evidence, Report};
use proofbox_sandbox::{Context, Dirs};
use proofbox_store::{Error, EvidenceStore, PublicKey, digest, seal};
use serde::{Deserialize, Serialize};

use crate::document::{DATA_END, DATA_START, document};
use crate::listing::Listing;
use crate::playback::Playback;

const VERSION: u32 = 1;
const SEAL_START: &str = "<!-- proofbox seal: ";
const SEAL_END: &str = " -->\n";

#[derive(Serialize, Deserialize)]
pub struct Bundle {
    version: u32,
    pub report: Report,
    /// In Base64, by digest.
    evidence: BTreeMap<String, String>,
    /// Only the bundle's own script reads this, so its format may change freely.
    listing: serde_json::Value,
    /// The same holds for the recordings of terminals, by digest.
    #[serde(default)]
    playbacks: serde_json::Value,
}

impl Bundle {
    pub fn write(dirs: &Dirs, report: &Report, listing: &Listing) -> Result<String, Error> {
        let evidence_store = EvidenceStore::new(dirs);
        let encoded = |one: &Evidence| Ok((one.sha256.clone(), STANDARD.encode(evidence_store.get(&one.sha256)?)));
        let casts = report.evidence.iter().filter(|one| one.name.ends_with(".cast"));
        let played = |one: &Evidence| Some((one.sha256.clone(), Playback::of(&evidence_store.get(&one.sha256).ok()?)?));
        let bundle = Self {
            playbacks: serde_json::json!(casts.filter_map(played).collect::<BTreeMap<_, _>>()),
            version: VERSION,
            report: report.clone(),
            evidence: report.evidence.iter().map(encoded).collect::<Result<_, Error>>()?,
            listing: serde_json::json!(listing),
        };
        let page = document(Some(&serde_json::to_string(&bundle).doing("write the check")?));
        Ok(format!("{page}{SEAL_START}{}{SEAL_END}", seal(dirs, page.as_bytes())?))
    }

    pub fn is_one(file: &[u8]) -> bool {
        file.strip_prefix(b"\xef\xbb\xbf").unwrap_or(file).starts_with(b"<!doctype html>")
    }

    /// This does not say who made the file; [`Bundle::is_sealed_by`] does.
    pub fn read(file: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Head {
            version: u32,
        }
        let text = String::from_utf8_lossy(file);
        let data = text.split_once(DATA_START).and_then(|(_, rest)| rest.split_once(DATA_END));
        let (json, _) =
            data.ok_or("it holds no check, or is cut short; make one with `proofbox export ID --file NAME.html`")?;
        let damaged = |cause: serde_json::Error| format!("it is damaged ({cause}); copy or export it again");
        if serde_json::from_str::<Head>(json).map_err(damaged)?.version > VERSION {
            return Err("it was made by a newer proofbox; upgrade this one".into());
        }
        serde_json::from_str(json).map_err(damaged)
    }

    /// The seal covers every byte before it, and so also what a browser would show.
    pub fn is_sealed_by(file: &[u8], key: &PublicKey) -> bool {
        let parts = str::from_utf8(file).ok().and_then(|text| text.strip_suffix(SEAL_END)?.rsplit_once(SEAL_START));
        parts.is_some_and(|(page, seal)| key.has_sealed(page.as_bytes(), seal))
    }

    pub fn evidence(&self, wanted: &Evidence) -> Result<Vec<u8>, String> {
        let bytes = self.evidence.get(&wanted.sha256).and_then(|encoded| STANDARD.decode(encoded).ok());
        bytes
            .filter(|bytes| digest::of(bytes) == wanted.sha256)
            .ok_or_else(|| format!("its evidence {:?} is missing or was altered; export it again", wanted.name))
    }
}
