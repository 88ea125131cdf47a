//! Changes with known faults, for measuring a reviewer.

use std::path::PathBuf;

use proofbox_ecosystems::harness;
use proofbox_report::{Change, Entry, Files, Mode, SourceKind};
use proofbox_store::{Error, Store};
use proofbox_syntax::harness::is_harness;

/// What a commit changed. The commit's message is left out, since it could give the fault away.
pub fn change_of_commit(store: &Store, revision: &str) -> Result<Change, Error> {
    let repository = &store.git.repository;
    let (commit, source) = (repository.commit(revision)?, format!("a measurement on {revision}"));
    let base = repository.commit(&format!("{commit}^"))?;
    Ok(Change { source_kind: SourceKind::Measurement, ..Change::new(base, store.git.tree_of(&commit)?, source) })
}

/// The change that reintroduces the bug that a commit fixed. Neither tree has the tests that came with the fix.
pub fn change_that_undoes(store: &Store, fix: &str) -> Result<Change, Error> {
    let (git, fix) = (&store.git, change_of_commit(store, fix)?);
    let (before, after) = (git.tree(&git.tree_of(&fix.base)?)?, git.tree(&fix.tree)?);
    let mut edits: Vec<(PathBuf, Option<Entry>)> = Vec::new();
    for change in git.differences(&before.oid, &after.oid)? {
        let path = change.name();
        // Only sources are taken, since a change log would name the bug.
        if proofbox_syntax::is_source(&path) && !is_harness(&path) {
            let code = harness::swap_tests(&path, after.read(&path).as_deref(), before.read(&path).as_deref());
            let oid = code.map(|code| git.write_blobs(&[&code])).transpose()?.and_then(|mut oids| oids.pop());
            let mode = change.new.map_or(Mode::File, |entry| entry.mode);
            edits.push((change.path, oid.map(|oid| Entry { mode, oid })));
        }
    }
    let fixed = git.edited(&before.oid, &edits)?;
    if fixed == before.oid {
        return Err(Error::Input("that commit changes no source but tests; name one that fixed a bug".into()));
    }
    Ok(Change { base: git.stand_in_commit(&fixed, &fix.base)?, tree: before.oid, ..fix })
}
