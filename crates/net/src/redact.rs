//! Redacts secrets in a stream, even when they are split across chunks.

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// A secret's prefix shorter than this is not held back, so that what is typed at a terminal is echoed at once.
const HELD_FROM: usize = 4;

/// Overwrites with `*`, so that lengths stay right. The default knows no secret.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    spellings: Vec<Vec<u8>>,
    finder: Option<AhoCorasick>,
    /// The end of the stream so far, which may be the start of a secret, and how much of it was passed on.
    tail: Vec<u8>,
    passed: usize,
}

pub(crate) fn in_url(value: &str) -> String {
    utf8_percent_encode(value, const { &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~') })
        .to_string()
}

/// The encodings of a value: plain, in a URL, in JSON, and in Base64 at each of the three alignments.
fn spellings(value: &str) -> Vec<Vec<u8>> {
    let json = serde_json::Value::from(value).to_string();
    let json = &json[1..json.len() - 1];
    let mut all = vec![value.into(), in_url(value), json.into(), json.replace('/', "\\/")];
    for (before, skipped) in [(0, 0), (1, 2), (2, 3)] {
        let shifted = [&[0; 2][..before], value.as_bytes()].concat();
        let encoded = [STANDARD_NO_PAD, URL_SAFE_NO_PAD].map(|engine| engine.encode(&shifted));
        let own = encoded.iter().filter_map(|text| text.get(skipped..shifted.len() * 4 / 3));
        all.extend(own.filter(|text| text.len() >= 8).map(str::to_owned));
    }
    all.into_iter().filter(|text| !text.is_empty()).map(String::into_bytes).collect()
}

impl Redactor {
    pub fn new<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        let mut spellings: Vec<Vec<u8>> = values.into_iter().flat_map(spellings).collect();
        spellings.sort();
        spellings.dedup();
        let finder = (!spellings.is_empty()).then(|| AhoCorasick::new(&spellings).ok()).flatten();
        Self { spellings, finder, ..Self::default() }
    }

    /// Redacts a complete buffer.
    pub fn redact(&self, bytes: &mut [u8]) {
        let found: Vec<_> = self.finder.iter().flat_map(|finder| finder.find_overlapping_iter(&*bytes)).collect();
        found.into_iter().for_each(|found| bytes[found.range()].fill(b'*'));
    }

    /// Returns the bytes that are safe to pass on now.
    pub fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut bytes = [&self.tail, piece].concat();
        self.redact(&mut bytes);
        let start_in = |spelling: &Vec<u8>| {
            (1..spelling.len().min(bytes.len() + 1)).rev().find(|length| bytes.ends_with(&spelling[..*length]))
        };
        let open = self.spellings.iter().filter_map(start_in).max().unwrap_or(0);
        let (tail, from) = (bytes.len() - open, self.passed);
        let until = if open < HELD_FROM { bytes.len() } else { tail.max(from) };
        (self.tail, self.passed) = (bytes[tail..].to_vec(), until - tail);
        bytes.truncate(until);
        bytes.drain(..from);
        bytes
    }

    /// Returns the held-back bytes, which turned out not to be a secret.
    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.tail).split_off(std::mem::take(&mut self.passed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "s3cr/et+v4lue-0123456789";

    #[test]
    fn no_cut_lets_a_secret_through_or_loses_a_byte() {
        let text = format!("s3 s3cr/e a{SECRET}{SECRET} s3cr/");
        for size in 1..text.len() {
            let mut redactor = Redactor::new([SECRET]);
            let mut out: Vec<u8> = text.as_bytes().chunks(size).flat_map(|piece| redactor.push(piece)).collect();
            out.extend(redactor.finish());
            let out = String::from_utf8(out).unwrap();
            assert!(out.len() == text.len() && out.starts_with("s3 s3cr/e a") && out.ends_with("* s3cr/"), "{out}");
            assert!(out.matches('*').count() >= 2 * (SECRET.len() - HELD_FROM), "{out}");
        }
    }

    #[test]
    fn encoded_secrets_are_found() {
        let basic = ["", "m", "me", "me:"].map(|before| STANDARD_NO_PAD.encode(format!("{before}{SECRET}")));
        for text in basic.into_iter().chain(["k=s3cr%2Fet%2Bv4lue-0123456789".into()]) {
            let mut bytes = text.into_bytes();
            Redactor::new([SECRET]).redact(&mut bytes);
            assert!(bytes.iter().filter(|byte| **byte != b'*').count() < 6);
        }
    }
}
