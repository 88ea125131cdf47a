//! Parses a file with its language's tree-sitter grammar.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tree_sitter::{Parser, Tree};

use crate::languages;
use crate::parsed::is_parsable;

/// Several stages read both versions of each changed file, so the latest trees are kept.
const MAX_KEPT: usize = 8;
const MAX_KEPT_BYTES: usize = 256 << 10;

/// A tree that one thread makes while any others wait for it.
type Shared = Arc<OnceLock<Option<Tree>>>;

fn shared(path: &str, text: &str) -> Shared {
    /// Each file's path, text and tree.
    static LATEST: Mutex<VecDeque<(String, String, Shared)>> = Mutex::new(VecDeque::new());
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((.., tree)) = latest.iter().find(|known| known.0 == path && known.1 == text) {
        return Arc::clone(tree);
    }
    let tree = Shared::default();
    if text.len() <= MAX_KEPT_BYTES {
        latest.truncate(MAX_KEPT - 1);
        latest.push_front((path.into(), text.into(), Arc::clone(&tree)));
    }
    tree
}

pub(crate) fn parse(path: &str, text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&languages::of(path)?.grammar(path)?).ok()?;
    shared(path, text).get_or_init(|| is_parsable(text.as_bytes()).then(|| parser.parse(text, None))?).clone()
}
