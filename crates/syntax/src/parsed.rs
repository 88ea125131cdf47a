//! A parser's result, and the limits on what is parsed.

/// Larger files are left to the compiler.
const MAX_FILE_BYTES: usize = 2 << 20;

/// The stack that a thread needs for the parsers, which recurse.
pub const PARSER_STACK_BYTES: usize = 1 << 30;

const MAX_NESTING: usize = 400;

pub enum Parsed {
    Valid,
    Wrong { line: Option<u32>, message: String, exact: bool },
}

impl Parsed {
    pub fn wrong(line: Option<u32>, message: impl ToString) -> Self {
        Self::Wrong { line, message: message.to_string(), exact: true }
    }

    pub fn doubtful(self) -> Self {
        match self {
            Self::Wrong { line, message, .. } => Self::Wrong { line, message, exact: false },
            Self::Valid => Self::Valid,
        }
    }
}

/// Whether a file is small and flat enough for a recursive parser.
pub(crate) fn is_parsable(bytes: &[u8]) -> bool {
    let mut depth = 0_usize;
    bytes.len() <= MAX_FILE_BYTES
        && bytes.iter().all(|byte| {
            depth = (depth + usize::from(b"([{".contains(byte))).saturating_sub(usize::from(b")]}".contains(byte)));
            depth <= MAX_NESTING
        })
}

/// tree-sitter rejects some valid programs and accepts some invalid ones, so its errors are never certain.
pub(crate) fn advise(language: tree_sitter::Language, text: &str) -> Option<Parsed> {
    let mut parser = tree_sitter::Parser::new();
    parser.set_language(&language).ok()?;
    let tree = parser.parse(text, None)?;
    let mut node = tree.root_node();
    if !node.has_error() {
        return Some(Parsed::Valid);
    }
    while let Some(inner) = node.children(&mut node.walk()).find(tree_sitter::Node::has_error) {
        node = inner;
    }
    let message = if node.is_missing() { format!("expected `{}`", node.kind()) } else { "unexpected text".into() };
    Some(Parsed::wrong(u32::try_from(node.start_position().row + 1).ok(), message).doubtful())
}
