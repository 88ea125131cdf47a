//! Read access to a tree, wherever it is kept.

use std::collections::BTreeMap;

pub trait Files {
    /// Every regular file, sorted.
    fn paths(&self) -> Vec<&str>;

    fn read(&self, path: &str) -> Option<Vec<u8>>;

    fn has(&self, path: &str) -> bool;

    fn text(&self, path: &str) -> Option<String> {
        let bytes = self.read(path)?;
        Some(String::from_utf8_lossy(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes)).into_owned())
    }
}

impl Files for BTreeMap<String, String> {
    fn paths(&self) -> Vec<&str> {
        self.keys().map(String::as_str).collect()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.get(path).map(|text| text.clone().into_bytes())
    }

    fn has(&self, path: &str) -> bool {
        self.contains_key(path)
    }
}
