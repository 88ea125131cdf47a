//! Parses a file with its language's tree-sitter grammar.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tree_sitter::{Parser, Tree};

use crate::languages;
use crate::parsed::is_parsable;

/// Several stages read both versions of each changed file, so the latest trees are kept.
const MAX_KEPT: usize = 8;
const MAX_KEPT_BYTES: usize = 256 << 10;

/// Each file's path, text and tree.
fn latest() -> MutexGuard<'static, VecDeque<(String, String, Tree)>> {
    static LATEST: Mutex<VecDeque<(String, String, Tree)>> = Mutex::new(VecDeque::new());
    LATEST.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn parse(path: &str, text: &str) -> Option<Tree> {
    if let Some((.., tree)) = latest().iter().find(|known| known.0 == path && known.1 == text) {
        return Some(tree.clone());
    }
    let mut parser = Parser::new();
    parser.set_language(&languages::of(path)?.grammar(path)?).ok()?;
    let tree = is_parsable(text.as_bytes()).then(|| parser.parse(text, None))??;
    if text.len() <= MAX_KEPT_BYTES {
        let mut kept = latest();
        kept.truncate(MAX_KEPT - 1);
        kept.push_front((path.into(), text.into(), tree.clone()));
    }
    Some(tree)
}
