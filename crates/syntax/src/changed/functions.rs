//! The functions of a file whose calls can be compared, and what the change does to each.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_calls::{Function, Parameter, Passing};
use proofbox_judge::{ChangedCode, CodeKind};

use super::compare::{entry_marker, is_import};
use super::pieces::{Piece, Pieces};
use super::token::TokenKind;
use crate::execution::{Marker, Role};
use crate::nodes::{children, field, line_of, text_of};
use crate::signatures::Signatures;
use crate::{literals, pattern};

/// The marker that records a function's calls, and what it tells the collector.
pub(super) struct Entry {
    pub marker: Marker,
    pub arguments: String,
}

/// The functions that lie in no named function.
fn candidates<'p, 'a>(file: &'p Pieces<'a>) -> impl Iterator<Item = &'p Piece<'a>> {
    let is_candidate = |piece: &&Piece<'_>| {
        let around = piece.parent.map(|parent| &file.all[parent].scope);
        let is_outermost = around.is_none_or(|around| around.function.is_none());
        piece.role == Role::Function
            && (is_outermost || (piece.scope.is_named && around.is_some_and(|around| !around.is_named)))
    };
    file.all.iter().filter(is_candidate)
}

fn mentions(file: &Pieces<'_>, piece: &Piece<'_>) -> BTreeSet<String> {
    let tokens = file.all[piece.extent.clone()].iter().flat_map(|piece| &piece.tokens);
    let is_name = |text: &str| text.starts_with(char::is_uppercase) && !text.contains('"');
    tokens
        .filter(|token| token.kind != TokenKind::Other || is_name(&token.text))
        .map(|token| token.text.to_string())
        .collect()
}

fn definition<'a>(piece: &Piece<'a>) -> tree_sitter::Node<'a> {
    field(piece.at.node, &["definition", "declaration"]).unwrap_or(piece.at.node)
}

fn describe(path: &str, file: &Pieces<'_>, signatures: &dyn Signatures, piece: &Piece<'_>) -> Function {
    let mut names = piece.scope.names.clone();
    let name = piece.scope.is_named.then(|| names.pop()).flatten().unwrap_or_default();
    let mut function = Function {
        path: path.into(),
        line: line_of(definition(piece)),
        name,
        owner: names.pop(),
        ..Function::default()
    };
    signatures.describe(definition(piece), file.source, &mut function);
    function
}

/// The names and parameters of a file's functions.
pub(super) fn declared(path: &str, file: &Pieces<'_>, signatures: &dyn Signatures) -> Vec<Function> {
    candidates(file)
        .map(|piece| describe(path, file, signatures, piece))
        .chain(signatures.implied_constructors(file.root, file.source))
        .collect()
}

/// A statement outside all functions.
struct TopLevel<'p, 'a> {
    piece: &'p Piece<'a>,
    /// What it defines; or else what it may alter, as `table` in `table.append(1)`.
    names: BTreeSet<String>,
    /// The changed code in it, or in what it uses.
    markers: BTreeMap<u32, u32>,
    is_changed: bool,
}

fn holds(piece: &Piece<'_>, code: &ChangedCode) -> bool {
    let rows = line_of(piece.at.node)..=piece.at.node.end_position().row as u32 + 1;
    code.function_line.into_iter().chain(code.lines.first().copied()).take(1).any(|line| rows.contains(&line))
}

fn markers_of<'c>(code: impl Iterator<Item = &'c ChangedCode>) -> BTreeMap<u32, u32> {
    code.filter_map(|code| Some((code.marker?, *code.lines.first()?))).collect()
}

fn top_level<'p, 'a>(file: &'p Pieces<'a>, code: &[ChangedCode]) -> Vec<TopLevel<'p, 'a>> {
    let is_simple = |piece: &&Piece<'_>| {
        let has_body = file.bodies.iter().any(|body| body.owner == Some(piece.extent.start));
        let is_type = pattern!(r"^(struct|enum|union|type|package|mod)_").is_match(piece.at.node.kind());
        piece.role == Role::Statement && piece.scope.function.is_none() && !has_body && !is_type
    };
    let describe = |piece: &'p Piece<'a>| {
        let nodes = [piece.at.node].into_iter().chain(children(piece.at.node));
        let mut names: BTreeSet<String> =
            nodes.flat_map(|node| file.execution.bindings(node, file.source)).map(|(name, _)| name.into()).collect();
        names.extend(piece.variables().take(usize::from(names.is_empty())).map(Into::into));
        let own = || code.iter().filter(|code| code.function_line.is_none() && holds(piece, code));
        let is_changed = !is_import(piece) && own().any(|code| code.kind != CodeKind::Deletion);
        TopLevel { piece, names, markers: markers_of(own()), is_changed }
    };
    let mut all: Vec<TopLevel<'_, '_>> = file.all.iter().filter(is_simple).map(describe).collect();
    for place in 0..all.len() {
        let used = mentions(file, all[place].piece);
        all[place].is_changed |=
            all[..place].iter().any(|earlier| earlier.is_changed && !earlier.names.is_disjoint(&used));
    }
    all
}

/// The names at the top of the file that the change gives another value.
pub(super) fn changed_names(file: &Pieces<'_>, code: &[ChangedCode]) -> BTreeSet<String> {
    top_level(file, code).into_iter().filter(|one| one.is_changed).flat_map(|one| one.names).collect()
}

/// `base` are the functions of the base's version of all changed files; `None` if this file is unchanged.
/// `changed_elsewhere` are the changed names of other files, and those that this one now imports from another place.
pub(super) fn of(
    path: &str,
    file: &Pieces<'_>,
    signatures: &dyn Signatures,
    code: &[ChangedCode],
    base: Option<&[Function]>,
    changed_elsewhere: &BTreeSet<String>,
) -> Vec<(Function, Option<Entry>)> {
    let (top_level, pieces) = (top_level(file, code), candidates(file).collect::<Vec<_>>());
    let innermost = |code: &ChangedCode| code.function_line.and(pieces.iter().rposition(|piece| holds(piece, code)));
    let complete = |(place, piece): (usize, &&Piece<'_>)| {
        let mut function = Function { mentions: mentions(file, piece), ..describe(path, file, signatures, piece) };
        let used: Vec<&TopLevel<'_, '_>> = top_level
            .iter()
            .filter(|one| !one.names.is_disjoint(&function.mentions) && !one.piece.extent.contains(&piece.extent.start))
            .collect();
        let nodes = [piece.at.node].into_iter().chain(used.iter().map(|one| one.piece.at.node));
        function.constants = nodes.flat_map(|node| literals::in_node(node, file.source)).take(300).collect();
        let text = text_of(piece.at.node, file.source);
        let altered = pattern!(
            r"\b(\w+)((\[.*\]|\.\w+)*\s*([-+*|]?=[^=>]|\+\+|--)|\.(append|add|push|set|update|pop|clear|delete|remove|insert|extend|setdefault)\()"
        );
        let surroundings = pattern!(
            r"(?i)\b(environ|getenv|process\.env|time|datetime|date|now|today|random|secrets|uuid\d?|crypto|log|logger|logging|warnings|setTimeout|setInterval|argv)\s*[.(\[]"
        );
        function.uses_surroundings = surroundings.is_match(text)
            || altered.captures_iter(text).any(|found| used.iter().any(|one| one.names.contains(&found[1])));
        function.markers = markers_of(code.iter().filter(|code| innermost(code) == Some(place)));
        function.load_markers = used.iter().flat_map(|one| one.markers.clone()).collect();
        function.uses_changed_name =
            used.iter().any(|one| one.is_changed) || !function.mentions.is_disjoint(changed_elsewhere);
        let namesakes =
            || base.into_iter().flatten().filter(|old| (&old.name, &old.owner) == (&function.name, &function.owner));
        let is_extended = |old: &Function| {
            let names = |one: &Function| {
                one.parameters
                    .iter()
                    .filter(|one| one.passing != Passing::Keyword)
                    .map(|one| one.name.clone())
                    .collect::<Vec<_>>()
            };
            let (before, after) = (names(old), names(&function));
            let keeps_places =
                before.iter().enumerate().all(|(place, name)| !after.contains(name) || after.get(place) == Some(name));
            keeps_places
                && after.len() >= before.len()
                && function.parameters.iter().skip(old.parameters.len()).all(|added| added.is_optional)
        };
        let has_other_parameters = namesakes().next().is_some() && !namesakes().any(is_extended);
        // What a module exports may have another name inside it.
        let is_new = base.is_some() && namesakes().next().is_none() && !signatures.exports_by_value();
        Function { is_new, has_other_parameters, ..function }
    };
    let mut functions: Vec<Function> = pieces.iter().enumerate().map(complete).collect();
    // A statement such as `register("a")` may alter what any function does.
    let is_unused =
        |one: &TopLevel<'_, '_>| one.is_changed && file.execution.bindings(one.piece.at.node, file.source).is_empty();
    if functions.iter().all(|function| !function.is_changed()) && top_level.iter().any(is_unused) {
        functions.iter_mut().for_each(|function| function.uses_changed_name = true);
    }
    let with_entry = |(function, piece): (Function, &Piece<'_>)| {
        let recording = signatures
            .recording(definition(piece), file.source, &function)
            .filter(|_| function.is_public || function.is_changed());
        let entry = recording.and_then(|recording| {
            Some(Entry {
                marker: entry_marker(file, piece, recording.after_statements)?,
                arguments: recording.arguments,
            })
        });
        (Function { has_entry_marker: entry.is_some(), ..function }, entry)
    };
    let implied = signatures.implied_constructors(file.root, file.source).into_iter().map(|function| {
        let old = base.into_iter().flatten().find(|old| (&old.name, &old.owner) == (&function.name, &function.owner));
        let has_other_default = |own: &Parameter| {
            old.is_some_and(|old| old.parameters.iter().any(|was| was.name == own.name && was.default != own.default))
        };
        let (uses_changed_name, is_new) =
            (function.parameters.iter().any(has_other_default), base.is_some() && old.is_none());
        (Function { path: path.into(), uses_changed_name, is_new, ..function }, None)
    });
    functions.into_iter().zip(pieces).map(with_entry).chain(implied).collect()
}
