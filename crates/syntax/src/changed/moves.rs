//! Finds the functions that a change only moves or renames.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::names::Names;
use super::pieces::{Piece, Pieces, digest};
use super::token::{Token, TokenKind};
use crate::execution::Role;

/// One changed file.
pub(super) struct Versions<'a> {
    pub old: Pieces<'a>,
    pub new: Pieces<'a>,
    /// A name that is missing there is found only when the code runs.
    pub is_interpreted: bool,
    /// The pieces of each version that were only moved.
    pub moved: [BTreeSet<usize>; 2],
    /// The heads of the new version's functions that register themselves, as routes do, in another order than before.
    pub reordered: BTreeSet<usize>,
}

fn outermost_functions<'p, 'a>(file: &'p Pieces<'a>) -> impl Iterator<Item = &'p Piece<'a>> {
    file.all.iter().filter(|piece| piece.role == Role::Function && !piece.scope.is_local)
}

fn tokens_of<'p, 'a>(file: &'p Pieces<'a>, function: &Piece<'a>) -> impl Iterator<Item = &'p Token<'a>> + use<'p, 'a> {
    file.all[function.extent.clone()].iter().flat_map(|piece| &piece.tokens)
}

/// The variables that a function could rename without any effect. A name that a string mentions is not among them,
/// because the string may be a template.
fn renamable<'a>(file: &Pieces<'a>, function: &Piece<'a>) -> BTreeSet<&'a str> {
    let mut locals: BTreeSet<&str> =
        file.all[function.extent.clone()].iter().flat_map(|piece| piece.locals.iter().copied()).collect();
    function.variables().filter(|name| !function.locals.contains(name)).for_each(|name| _ = locals.remove(name));
    for token in tokens_of(file, function).filter(|token| token.kind == TokenKind::Other) {
        if ["global", "nonlocal"].contains(&&*token.text) {
            return BTreeSet::new();
        }
        token.text.split(|c: char| !c.is_alphanumeric() && c != '_').for_each(|word| _ = locals.remove(word));
    }
    locals
}

/// A digest of a function that ignores the names of its local variables, and the name `ignored`.
fn fingerprint(file: &Pieces<'_>, function: &Piece<'_>, ignored: Option<&str>) -> u64 {
    let (locals, mut numbers) = (renamable(file, function), HashMap::new());
    let mut of_piece = |piece: &Piece<'_>| {
        let mut of_token =
            |token: &Token<'_>| match locals.get(&*token.text).filter(|_| token.kind == TokenKind::Variable) {
                Some(local) => {
                    let next = numbers.len();
                    digest(numbers.entry(*local).or_insert(next))
                }
                None if token.kind == TokenKind::Variable && ignored == Some(&*token.text) => 0,
                None => digest(&token.text),
            };
        (piece.scope.nesting, piece.extent.len(), piece.tokens.iter().map(&mut of_token).collect::<Vec<_>>())
    };
    let code: Vec<_> = file.all[function.extent.clone()].iter().map(&mut of_piece).collect();
    // A closure is known by the statement that holds it, and its place there.
    let holder = function.parent.filter(|_| function.body.is_none()).map(|parent| {
        let before = file.all[parent..function.extent.start].iter().filter(|piece| piece.parent == Some(parent));
        (file.all[parent].key(), before.count())
    });
    digest((code, ignored.is_none().then_some((&function.scope.names, holder))))
}

/// The functions outside any class that have no decorator, by name. Frameworks call others by their names.
fn free_functions<'p, 'a>(file: &'p Pieces<'a>) -> impl Iterator<Item = (&'p str, &'p Piece<'a>)> {
    outermost_functions(file).filter_map(|function| match &function.scope.names[..] {
        [name] if function.scope.is_named && !["main", "init"].contains(&&**name) && !name.starts_with("__") => {
            function.tokens.iter().all(|token| token.text != "@" && token.text != "#").then_some((&**name, function))
        }
        _ => None,
    })
}

/// Gives the old versions the new names of functions that were renamed, and whose old name is not `still_used`.
pub(super) fn follow_renames(files: &mut [Versions<'_>], still_used: &dyn Fn(&str) -> bool) {
    let names = |side: for<'p, 'a> fn(&'p Versions<'a>) -> &'p Pieces<'a>| -> BTreeSet<String> {
        files.iter().flat_map(|file| &side(file).all).flat_map(Piece::variables).map(Into::into).collect()
    };
    let defined = |file: &Pieces<'_>| free_functions(file).map(|(name, _)| name.to_owned()).collect::<Vec<_>>();
    if files.iter().all(|file| defined(&file.old) == defined(&file.new)) {
        return;
    }
    let (old_names, new_names) = (names(|file| &file.old), names(|file| &file.new));
    let unique = |file: &Pieces<'_>, others: &BTreeSet<String>| -> Vec<(u64, String)> {
        let own = free_functions(file).filter(|(name, _)| !others.contains(*name));
        own.map(|(name, function)| (fingerprint(file, function, Some(name)), name.to_owned())).collect()
    };
    let added: HashMap<u64, String> = files.iter().flat_map(|file| unique(&file.new, &old_names)).collect();
    let removed = files.iter().flat_map(|file| unique(&file.old, &new_names));
    let renames: BTreeMap<String, &String> =
        removed.filter_map(|(code, old)| Some((old, added.get(&code)?))).filter(|(old, _)| !still_used(old)).collect();
    for piece in files.iter_mut().flat_map(|file| &mut file.old.all) {
        for token in &mut piece.tokens {
            renames.get(&*token.text).inspect(|new| token.text = (**new).clone().into());
        }
        for name in &mut piece.scope.names {
            renames.get(name).inspect(|new| name.clone_from(new));
        }
    }
}

/// Whether the names that the function took from the top of the file `from` mean the same in the file `to`.
fn finds_its_names(function: &Piece<'_>, from: &Versions<'_>, to: &Versions<'_>) -> bool {
    let (before, after) = (Names::of(&from.old), Names::of(&to.new));
    let is_missing = |name: &str| to.is_interpreted && before.has(name) && !after.has(name);
    let mut used = to.new.all[function.extent.clone()].iter().flat_map(Piece::variables);
    used.all(|name| {
        function.scope.names.iter().any(|own| own == name) || !(is_missing(name) || before.conflicts_with(&after, name))
    })
}

/// Fills in `moved` with the functions that both sides have alike, in one file or in two.
pub(super) fn find_moves(files: &mut [Versions<'_>]) {
    let mut unclaimed: HashMap<u64, Vec<(usize, &Piece<'_>)>> = HashMap::new();
    for (place, file) in files.iter().enumerate() {
        for function in outermost_functions(&file.old) {
            unclaimed.entry(fingerprint(&file.old, function, None)).or_default().push((place, function));
        }
    }
    let mut waiting: Vec<_> = (files.iter().enumerate())
        .flat_map(|(place, file)| {
            outermost_functions(&file.new)
                .map(move |function| (place, function, fingerprint(&file.new, function, None)))
        })
        .collect();
    let mut pairs = Vec::new();
    for within_file in [true, false] {
        waiting.retain(|(to, function, code)| {
            let fits = |(from, _): &(usize, &Piece<'_>)| match within_file {
                true => from == to,
                false => finds_its_names(function, &files[*from], &files[*to]),
            };
            let found = unclaimed.get_mut(code).and_then(|all| all.iter().position(fits).map(|at| all.remove(at)));
            pairs.extend(found.map(|(from, old)| [(from, old.extent.clone()), (*to, function.extent.clone())]));
            found.is_none()
        });
    }
    let mut last_registered = HashMap::new();
    for [(from, old), (to, new)] in &pairs {
        let head = &files[*to].new.all[new.start];
        let has = |text: &str| head.tokens.iter().any(|token| token.text == text);
        let registers = from == to && head.parent.is_none() && has("@") && has(".");
        if registers && last_registered.insert(*to, old.start) > Some(old.start) {
            files[*to].reordered.insert(new.start);
        }
    }
    for (side, (place, extent)) in pairs.into_iter().flat_map(|pair| pair.into_iter().enumerate()) {
        files[place].moved[side].extend(extent);
    }
}
