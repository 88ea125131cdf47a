//! Compares an attempted fix with the change that it fixes. The fix is checked against the base, which lacks that
//! change's tests, so no other stage would notice if the fix edited them.

use proofbox_ecosystems::harness;
use proofbox_judge::StaticFinding;
use proofbox_report::{Files, Kind, Report};
use proofbox_store::{Error, Store};
use proofbox_syntax::harness::is_harness;
use proofbox_syntax::is_source;

use crate::subject::Subject;

pub(crate) struct FixFacts {
    pub findings: Vec<StaticFinding>,
    /// The fix reverts all of the earlier change except its tests.
    pub reverts_change: bool,
}

pub(crate) fn compare(store: &Store, earlier: &Report, subject: &Subject<'_>) -> Result<FixFacts, Error> {
    let change = earlier.change();
    let failed = Subject::of(store, &change)?;
    let (mut findings, mut has_code, mut keeps_code) = (Vec::new(), false, false);
    for path in failed.differences.iter().map(|change| change.name()) {
        let [old, brought, now] = [&failed.base, &failed.tree, &subject.tree].map(|tree| tree.read(&path));
        let code_of = |version: &Option<Vec<u8>>| {
            let code = harness::swap_tests(&path, version.as_deref(), old.as_deref()).unwrap_or_default();
            let lines = code.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty());
            lines.map(<[u8]>::to_vec).collect::<Vec<_>>()
        };
        has_code |= code_of(&brought) != code_of(&old);
        keeps_code |= code_of(&now) != code_of(&old);
        let is_edited = |one: &Option<Vec<u8>>, other: &Option<Vec<u8>>| {
            one != other && harness::is_edited(&path, one.as_deref(), other.as_deref())
        };
        if is_edited(&old, &brought) && is_edited(&brought, &now) {
            let message =
                format!("the fix edits tests that the change brought; `proofbox diff {}` has them", earlier.id);
            findings.push(StaticFinding { kind: Kind::TestChanged, message, path, line: None, detail: None });
        }
    }
    let is_elsewhere = |path: &String| {
        is_source(path) && !is_harness(path) && failed.differences.iter().all(|one| one.name() != *path)
    };
    let reverts_change =
        has_code && !keeps_code && !subject.differences.iter().any(|change| is_elsewhere(&change.name()));
    Ok(FixFacts { findings, reverts_change })
}
