//! What the names at the top of a file stand for, and the unaltered code that loses one of them.

use std::collections::{BTreeSet, HashMap};

use super::pieces::{Piece, Pieces};
use crate::execution::{ANY_NAME, Binding, Role};
use crate::nodes::{children, text_of};

pub(super) struct Names<'a> {
    source: &'a str,
    bindings: HashMap<&'a str, Binding<'a>>,
}

impl<'a> Names<'a> {
    pub fn of(file: &Pieces<'a>) -> Self {
        let bindings = children(file.root).into_iter().flat_map(|node| file.execution.bindings(node, file.source));
        Self { source: file.source, bindings: bindings.collect() }
    }

    pub fn has(&self, name: &str) -> bool {
        self.bindings.contains_key(name)
    }

    /// Whether both files have the name, and for different things.
    pub fn conflicts_with(&self, other: &Self, name: &str) -> bool {
        // A relative path depends on where the importing file is.
        let last_part = |module: &'a str| module.rsplit(if module.contains('/') { '/' } else { '.' }).next();
        match (self.bindings.get(name), other.bindings.get(name)) {
            (Some(Binding::Definition(one)), Some(Binding::Definition(two))) => {
                !text_of(*one, self.source).split_whitespace().eq(text_of(*two, other.source).split_whitespace())
            }
            (Some(Binding::Import { module, name }), Some(Binding::Import { module: from, name: item })) => {
                (last_part(module), name) != (last_part(from), item)
            }
            (Some(Binding::Import { name: item, .. }), Some(_))
            | (Some(_), Some(Binding::Import { name: item, .. })) => !["", name].contains(item),
            _ => false,
        }
    }
}

/// Whether a function or class around the piece has a name of its own like this.
fn is_shadowed(file: &Pieces<'_>, piece: &Piece<'_>, name: &str) -> bool {
    let outermost = std::iter::successors(Some(piece), |piece| Some(&file.all[piece.parent?])).last().unwrap_or(piece);
    file.all[outermost.extent.clone()].iter().any(|piece| {
        let declares = piece.role == Role::Function || piece.at.node.kind().starts_with("import_");
        piece.locals.contains(&name) || (declares && piece.variables().any(|own| own == name))
    })
}

/// The pieces of the new version that use a name which only the old version defines or imports.
pub(super) fn users_of_lost_names(old: &Pieces<'_>, new: &Pieces<'_>) -> BTreeSet<usize> {
    let (before, after) = (Names::of(old), Names::of(new));
    let is_lost = |name: &str| before.has(name) && !after.has(name) && (before.has(ANY_NAME) || !after.has(ANY_NAME));
    let uses_one = |piece: &Piece<'_>| {
        piece.scope.is_local && piece.variables().any(|name| is_lost(name) && !is_shadowed(new, piece, name))
    };
    (0..new.all.len()).filter(|at| uses_one(&new.all[*at])).collect()
}

/// The names that both versions have, and that at least one imports, for different things.
pub(super) fn reimported(old: &Pieces<'_>, new: &Pieces<'_>) -> BTreeSet<String> {
    let (before, after) = (Names::of(old), Names::of(new));
    let is_import = |names: &Names<'_>, name: &str| matches!(names.bindings.get(name), Some(Binding::Import { .. }));
    let differs =
        |name: &&&str| (is_import(&before, name) || is_import(&after, name)) && before.conflicts_with(&after, name);
    after.bindings.keys().filter(differs).map(|name| name.to_string()).collect()
}
