//! Compares the pieces of a file's two versions, and says what has to run for each difference.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use proofbox_judge::{ChangedCode, CodeKind};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use tree_sitter::Node;

use super::moves::Versions;
use super::names::users_of_lost_names;
use super::pieces::{Body, Piece, Pieces};
use crate::execution::{DeletedClause, Marker, Reach, Role};
use crate::mutants::written_lines;
use crate::nodes::descendants;
use crate::pattern;

/// Changed code, and the marker that shows it to have run.
pub(super) type Site = (ChangedCode, Option<Marker>);

struct Comparison<'p, 'a> {
    old: &'p Pieces<'a>,
    new: &'p Pieces<'a>,
    /// For each old piece, whether the base excludes it from coverage.
    excluded: &'p [bool],
    to_new: HashMap<usize, usize>,
    to_old: HashMap<usize, usize>,
    /// The new pieces that take the place of excluded ones.
    replace_excluded: BTreeSet<usize>,
}

pub(super) fn sites(file: &Versions<'_>, excluded: &[bool]) -> Vec<Site> {
    let remaining = |pieces: &Pieces<'_>, moved: &BTreeSet<usize>| -> (Vec<usize>, Vec<u64>) {
        (0..pieces.all.len()).filter(|at| !moved.contains(at)).map(|at| (at, pieces.all[at].key())).unzip()
    };
    let ((olds, old_keys), (news, new_keys)) =
        (remaining(&file.old, &file.moved[0]), remaining(&file.new, &file.moved[1]));
    let (to_new, to_old, replace_excluded) = Default::default();
    let mut all = Comparison { old: &file.old, new: &file.new, excluded, to_new, to_old, replace_excluded };
    let deadline = Some(Instant::now() + Duration::from_secs(2));
    for step in capture_diff_slices_deadline(Algorithm::Patience, &old_keys, &new_keys, deadline) {
        let (were, are) = (&olds[step.old_range()], &news[step.new_range()]);
        if step.tag() == DiffTag::Equal {
            were.iter().zip(are).for_each(|(was, is)| all.pair(*was, *is));
        } else if were.len() >= are.len() && were.iter().all(|was| excluded[*was]) {
            all.replace_excluded.extend(are);
        }
    }
    all.pair_moved_imports(&olds, &news);

    let written = written_lines(file.old.source, file.new.source);
    let mut edited: BTreeSet<usize> = news.iter().copied().filter(|at| !all.to_old.contains_key(at)).collect();
    edited.extend(&file.reordered);
    if file.is_interpreted {
        edited.extend(users_of_lost_names(&file.old, &file.new));
    }
    let mut sites: Vec<(Role, Site)> =
        edited.iter().map(|at| (file.new.all[*at].role, all.edit(*at, &written))).collect();
    // A new function or clause is reported at its first statement, whose marker it shares.
    let of_statements: Vec<Marker> = (sites.iter())
        .filter(|(role, _)| matches!(role, Role::Statement | Role::Arm))
        .filter_map(|(_, (_, marker))| marker.clone())
        .collect();
    sites.retain(|(role, (_, marker))| {
        matches!(role, Role::Statement | Role::Arm) || marker.as_ref().is_none_or(|own| !of_statements.contains(own))
    });
    let mut sites: Vec<Site> = sites.into_iter().map(|(_, site)| site).collect();
    for site in olds.iter().filter(|at| !all.to_new.contains_key(at)).filter_map(|at| all.deletion(*at)) {
        if !sites.iter().any(|known| known.1 == site.1 && (site.1.is_some() || known.0.kind == site.0.kind)) {
            sites.push(site);
        }
    }
    sites.sort_by_key(|(code, _)| code.lines.first().copied());
    sites
}

/// The entry of each named function, and of each closure outside those.
pub(super) fn function_entries(file: &Pieces<'_>) -> Vec<Site> {
    let (to_new, to_old, replace_excluded) = Default::default();
    let all = Comparison { old: file, new: file, excluded: &[], to_new, to_old, replace_excluded };
    let is_own_scope = |piece: &&Piece<'_>| {
        let around = piece.parent.map(|parent| &file.all[parent].scope);
        piece.scope.function.is_some()
            && around.is_none_or(|around| around.function.is_none() || around.names != piece.scope.names)
    };
    let entry = |piece| all.site(all.reach(piece), CodeKind::Statement, Vec::new(), Some(piece));
    file.all.iter().filter(is_own_scope).map(entry).collect()
}

/// The marker at a function's entry, or after its first statements.
pub(super) fn entry_marker<'a>(file: &Pieces<'a>, function: &Piece<'a>, after_statements: usize) -> Option<Marker> {
    let (to_new, to_old, replace_excluded) = Default::default();
    let all = Comparison { old: file, new: file, excluded: &[], to_new, to_old, replace_excluded };
    let body =
        file.bodies.iter().find(|body| body.owner == Some(function.extent.start)).filter(|_| after_statements > 0);
    let reach =
        body.map_or_else(|| all.reach(function), |body| all.next_in(body, after_statements.min(body.pieces.len())).0);
    if let Reach::At(marker) = reach { Some(marker) } else { None }
}

pub(super) fn is_import(piece: &Piece<'_>) -> bool {
    let kind = piece.at.node.kind();
    piece.parent.is_none() && (kind.starts_with("import_") || kind == "use_declaration")
}

/// Go's `else if` is both a statement and a clause.
fn is_clause(piece: &Piece<'_>) -> bool {
    piece.role == Role::Clause || (piece.role == Role::Statement && piece.at.field == "alternative")
}

/// The clauses directly inside a piece.
fn clauses(file: &Pieces<'_>, parent: usize) -> Vec<usize> {
    file.all[parent]
        .extent
        .clone()
        .filter(|at| file.all[*at].parent == Some(parent) && is_clause(&file.all[*at]))
        .collect()
}

impl<'p, 'a> Comparison<'p, 'a> {
    /// A piece that went from one block to another is not the same, although the lists of pieces may look so.
    fn pair(&mut self, was: usize, is: usize) {
        let (old_parent, new_parent) = (self.old.all[was].parent, self.new.all[is].parent);
        let leaves = old_parent.and_then(|old| self.to_new.get(&old)).is_some_and(|new| Some(*new) != new_parent);
        let joins = new_parent.and_then(|new| self.to_old.get(&new)).is_some_and(|old| Some(*old) != old_parent);
        if !leaves && !joins {
            self.to_new.insert(was, is);
            self.to_old.insert(is, was);
        }
    }

    /// Sorting imports is layout.
    fn pair_moved_imports(&mut self, olds: &[usize], news: &[usize]) {
        for was in olds.iter().filter(|was| is_import(&self.old.all[**was])) {
            let is_same =
                |is: &&usize| !self.to_old.contains_key(is) && self.new.all[**is].key() == self.old.all[*was].key();
            if let Some(is) = news.iter().filter(|_| !self.to_new.contains_key(was)).find(is_same) {
                self.pair(*was, *is);
            }
        }
    }

    /// What shows that control reached a piece of the new version.
    fn reach(&self, piece: &Piece<'a>) -> Reach<'a> {
        match self.new.execution.reach(piece.at, piece.role, self.new.source) {
            Reach::Entry(node) => self.entry(node),
            direct => direct,
        }
    }

    fn entry(&self, node: Node<'a>) -> Reach<'a> {
        match self.new.bodies.iter().find(|body| body.node == node) {
            Some(body) => self.next_in(body, 0).0,
            None => self
                .new
                .all
                .iter()
                .find(|piece| piece.at.node == node)
                .map_or(Reach::Unmeasurable, |one| self.reach(one)),
        }
    }

    /// What shows that control came to this position in a body, and the piece that stands there.
    fn next_in(&self, body: &Body<'a>, position: usize) -> (Reach<'a>, Option<usize>) {
        let statements = body.pieces[position..].iter().filter(|at| self.new.all[**at].role == Role::Statement);
        let mut reaches = statements.map(|at| (self.reach(&self.new.all[*at]), Some(*at)));
        let first = reaches.find(|(reach, _)| !matches!(reach, Reach::Declaration));
        first.unwrap_or_else(|| (self.new.execution.end_of(body.node, self.new.source), None))
    }

    fn site(&self, reach: Reach<'a>, kind: CodeKind, lines: Vec<u32>, within: Option<&Piece<'_>>) -> Site {
        let (kind, marker) = match reach {
            Reach::At(marker) => (kind, Some(marker)),
            Reach::Declaration => (CodeKind::Declaration, None),
            Reach::Entry(_) | Reach::Unmeasurable => (kind, None),
        };
        let scope = within.map(|piece| &piece.scope);
        let function = scope.filter(|scope| scope.is_named).map(|scope| scope.names.join("."));
        let function_line = scope.and_then(|scope| scope.function);
        (ChangedCode { kind, lines, function, function_line, marker: None, is_excluded: false }, marker)
    }

    fn edit(&self, at: usize, written: &BTreeSet<usize>) -> Site {
        let piece = &self.new.all[at];
        let mut lines: Vec<u32> =
            piece.lines.iter().copied().filter(|line| written.contains(&(*line as usize))).collect();
        // A line that only closes brackets says nothing.
        let text: Vec<&str> = self.new.source.lines().collect();
        lines.retain(|line| {
            text.get(*line as usize - 1).is_some_and(|text| !pattern!(r"^[\s)\]},;:]*$").is_match(text))
        });
        lines.extend(lines.is_empty().then(|| piece.first_line()));
        let reach = if piece.has_error { Reach::Unmeasurable } else { self.reach(piece) };
        let (code, marker) = self.site(reach, CodeKind::Statement, lines, Some(piece));
        let around = std::iter::successors(piece.parent, |at| self.new.all[*at].parent);
        let in_excluded = around.filter_map(|at| self.to_old.get(&at)).take(1).any(|was| self.excluded[*was]);
        (ChangedCode { is_excluded: in_excluded || self.replace_excluded.contains(&at), ..code }, marker)
    }

    /// The new version of an old piece. A function with an edited head is still the same function.
    fn successor(&self, was: usize) -> Option<usize> {
        let old = &self.old.all[was];
        let is_same = |new: &Piece<'_>| new.role == Role::Function && new.scope.names == old.scope.names;
        let by_name =
            || self.new.all.iter().position(is_same).filter(|_| old.role == Role::Function && old.body.is_some());
        self.to_new.get(&was).copied().or_else(by_name)
    }

    /// The body of the new version in which a deleted statement stood, and its position there.
    fn place_of(&self, was: usize, old_body: &Body<'_>) -> Option<(&'p Body<'a>, usize)> {
        let (before, after) = old_body.pieces.split_at(old_body.pieces.iter().position(|at| *at == was)?);
        let body_of = |is: usize| self.new.all[is].body.map(|body| &self.new.bodies[body]);
        if let Some(previous) = before.iter().rev().find_map(|at| self.to_new.get(at)) {
            let body = body_of(*previous)?;
            return Some((body, body.pieces.iter().position(|at| at == previous)? + 1));
        } else if let Some(next) = after.iter().find_map(|at| self.to_new.get(at)) {
            return Some((body_of(*next)?, 0));
        }
        let owner = old_body.owner.map(|owner| self.successor(owner).ok_or(())).transpose().ok()?;
        let mut bodies = self.new.bodies.iter().filter(|body| body.owner == owner);
        Some((bodies.clone().find(|body| body.nesting == old_body.nesting).or(bodies.next())?, 0))
    }

    /// What shows that control went where a deleted clause stood, and the statement that had it. `None` if new clauses
    /// replace it.
    fn without_clause(&self, was: usize) -> Option<(Reach<'a>, &'p Piece<'a>)> {
        let (old, old_parent) = (&self.old.all[was], self.old.all[was].parent?);
        // A statement with an edited head is known by what it still holds.
        let by_contents = || {
            let mut inside =
                self.old.all[old_parent].extent.clone().filter(|at| self.old.all[*at].parent == Some(old_parent));
            self.new.all[*inside.find_map(|at| self.to_new.get(&at))?].parent
        };
        let parent = self.to_new.get(&old_parent).copied().or_else(by_contents)?;
        let (before, after) = (clauses(self.old, old_parent), clauses(self.new, parent));
        if after.len() >= before.len() {
            return None;
        }
        let (parent, next) =
            (&self.new.all[parent], before.iter().filter(|at| **at > was).find_map(|at| self.to_new.get(at)));
        let next = next.map(|at| self.new.all[*at].at);
        let holder = next.map(|next| next.parent).or_else(|| {
            let of_kind =
                |statement: Node<'a>| descendants(statement).filter(|node| node.kind() == old.at.parent.kind());
            let place = of_kind(self.old.all[old_parent].at.node).position(|node| node == old.at.parent)?;
            of_kind(parent.at.node).nth(place)
        });
        let clause =
            holder.map(|holder| DeletedClause { kind: old.at.node.kind(), holder, next: next.map(|next| next.node) });
        let reach = match clause.and_then(|clause| self.new.execution.without(&clause, self.new.source)) {
            Some(Reach::Entry(node)) => self.entry(node),
            direct => direct.unwrap_or_else(|| self.reach(parent)),
        };
        Some((reach, parent))
    }

    /// `None` if other changed code stands in the piece's place, or the piece went with the one around it.
    fn deletion(&self, was: usize) -> Option<Site> {
        let old = &self.old.all[was];
        let (reach, line, within) = match old.body.map(|body| &self.old.bodies[body]) {
            None if is_clause(old) => {
                let (reach, parent) = self.without_clause(was)?;
                (reach, parent.first_line(), Some(parent))
            }
            None => {
                let parent = &self.new.all[*self.to_new.get(&old.parent?)?];
                let is_replaced = parent.extent.clone().any(|at| !self.to_old.contains_key(&at));
                (Some(self.reach(parent)).filter(|_| !is_replaced)?, parent.first_line(), Some(parent))
            }
            Some(_) if old.role == Role::Function && self.successor(was).is_some() => return None,
            Some(old_body) => {
                let (body, position) = self.place_of(was, old_body)?;
                let (reach, next) = self.next_in(body, position);
                let previous = body.pieces[..position].last().map(|at| &self.new.all[*at]);
                let jumps = pattern!(r"^(return|raise|throw|break|continue|goto|fallthrough)\b");
                let was_dead =
                    previous.is_some_and(|piece| jumps.is_match(&self.new.source[piece.at.node.byte_range()]));
                let is_replaced = body.pieces.get(position).into_iter().chain(&next).any(|at| {
                    !self.to_old.contains_key(at) && self.new.all[*at].role == old.role && old.role == Role::Statement
                });
                if is_replaced || was_dead {
                    return None;
                }
                let end = || previous.map_or(body.node, |piece| piece.at.node).end_position().row as u32 + 1;
                let line = body.pieces.get(position).map_or_else(end, |at| self.new.all[*at].first_line());
                let reach = if old.scope.is_local || old.role == Role::Statement { reach } else { Reach::Declaration };
                (reach, line, body.owner.map(|owner| &self.new.all[owner]))
            }
        };
        let last_line = self.new.source.lines().count().max(1) as u32;
        let (code, marker) = self.site(reach, CodeKind::Deletion, vec![line.min(last_line)], within);
        Some((ChangedCode { is_excluded: self.excluded[was], ..code }, marker))
    }
}
