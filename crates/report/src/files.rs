//! Read access to a tree, wherever it is kept.

use std::collections::BTreeMap;

pub trait Files {
    /// Every regular file, sorted.
    fn paths(&self) -> Vec<&str>;

    fn read(&self, path: &str) -> Option<Vec<u8>>;

    fn has(&self, path: &str) -> bool;

    fn text(&self, path: &str) -> Option<String> {
        Some(crate::text::decoded(&self.read(path)?))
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
