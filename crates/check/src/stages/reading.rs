//! Static analysis of a change's text: secrets, dependencies, and edits to the tests or the policy.

use std::collections::BTreeSet;

use proofbox_ecosystems::{dependencies, folders, harness};
use proofbox_judge::StaticFinding;
use proofbox_report::{DependencyChange, FileChange, Files, Kind, POLICY_FILE, is_private_file};
use proofbox_syntax::harness::is_harness;
use proofbox_syntax::secrets::Secrets;
use proofbox_syntax::{honesty, migrations};

use crate::subject::Subject;

fn static_finding(kind: Kind, message: &str, path: &str) -> StaticFinding {
    StaticFinding { kind, message: message.into(), path: path.into(), line: None, detail: None }
}

pub(crate) struct TextFacts {
    pub findings: Vec<StaticFinding>,
    pub dependencies: Vec<DependencyChange>,
    /// The secrets to redact from all output.
    pub secrets: Secrets,
}

pub(crate) fn read(subject: &Subject<'_>) -> TextFacts {
    let (mut findings, mut secrets) = (Vec::new(), Secrets::default());
    let changed: BTreeSet<String> = subject.differences.iter().map(FileChange::name).collect();
    // A new file may have been moved, so it is compared with the deleted files of its kind (test or product).
    let gone: Vec<String> =
        subject.differences.iter().filter(|change| change.new.is_none()).map(FileChange::name).collect();
    let gone = [false, true].map(|kind| {
        gone.iter()
            .filter(|path| is_harness(path) == kind)
            .filter_map(|path| subject.base.text(path))
            .collect::<String>()
    });
    for change in &subject.differences {
        let path = change.name();
        if let Some(what) = honesty::runs_by_itself(&path) {
            let detail = (path == POLICY_FILE)
                .then(|| "the policy is read from the base, so the edit takes effect once it has landed".into());
            findings.push(StaticFinding {
                kind: Kind::Policy,
                message: format!("the change edits {what}"),
                path: path.clone(),
                line: None,
                detail,
            });
        }
        let old = subject.base.text(&path);
        let (old, new) = (
            old.as_deref().unwrap_or(&gone[usize::from(is_harness(&path))]),
            subject.tree.text(&path).unwrap_or_default(),
        );
        let is_fixture = || is_harness(&path) || harness::is_fixture(&subject.base, &path);
        if change.old.is_some() && change.new.is_some() && harness::shrinks(&path, old, &new) && is_fixture() {
            findings.push(static_finding(
                Kind::TestChanged,
                "this fixture has fewer entries than it had, so its tests may check less",
                &path,
            ));
        }
        let is_new_private_file = change.old.is_none() && is_private_file(&change.path);
        findings.extend(secrets.scan(&path, if is_new_private_file { "" } else { old }, &new));
        findings.extend(harness::signs_of_tampering(&path, old, &new));
        findings.extend(migrations::loss_of_data(&path, old, &new));
    }
    let is_installed = |path: &&String| folders::is_installed(path) && subject.tree.has(path);
    let installed = changed.iter().filter(is_installed).find(|path| !is_harness(path));
    findings.extend(
        installed
            .map(|path| static_finding(Kind::Dependency, "the change commits files of an installed package", path)),
    );
    TextFacts { findings, dependencies: dependencies::changes(&subject.base, &subject.tree, &changed), secrets }
}
