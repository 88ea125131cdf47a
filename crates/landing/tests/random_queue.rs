//! Seeded random mixes of changes, conflicts, rejections, outside commits and kills, with real git, databases and
//! processes. Only the checks are scripted: they judge a tree by the names of its files.
#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use proofbox_git::{Request, Source};
use proofbox_landing::{Approval, Decisions, MergeQueue, Outcome, TipCheck, TipChecker, outcome_of};
use proofbox_report::{Action, Change, Edits, Files, Kind, Report};
use proofbox_sandbox::Dirs;
use proofbox_store::{Error, Progress, Store, digest, now};
use serde_json::json;

const SEEDS: u64 = 4;
const LANDINGS_OF_A_SEED: usize = 250;
const WORKER: &str = "RANDOM_QUEUE_WORKER";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sort {
    Plain,
    /// Rewrites a file that others rewrite too.
    Conflicting,
    /// Adds `clash/ROUND-left` or `-right`. A tree with both fails.
    Clashing,
    /// On any other base it needs review for `policy`, which was accepted or not.
    Wary(bool),
    NeverApproved,
}

struct Scripted<'a>(&'a Store);

impl Progress for Scripted<'_> {
    fn step(&self, _: &str) {}

    fn warn(&self, _: &str) {}
}

fn record(store: &Store, id: &str, change: &Change, original: Option<&Report>) -> Result<Report, Error> {
    let tree = store.git.tree(&change.tree)?;
    let clashes = |path: &&str| path.strip_suffix("-left").is_some_and(|start| tree.has(&format!("{start}-right")));
    let (verdict, findings) = match original {
        _ if tree.paths().iter().any(clashes) => {
            ("fail", json!([{"kind": "regression", "effect": "fail", "message": ""}]))
        }
        Some(first) if first.title().contains("Wary") => {
            ("review", json!([{"kind": "policy", "effect": "review", "message": ""}]))
        }
        _ => ("pass", json!([])),
    };
    let mut report: Report = serde_json::from_value(json!({
        "schema": 1, "id": id, "verdict": verdict, "summary": "", "base": change.base, "tree": change.tree,
        "source": change.source, "source_kind": change.source_kind, "message": change.message,
        "repository": store.repository(), "created": now(), "ms": 0, "files": [], "stages": [], "findings": findings,
        "tests": proofbox_report::Tests::default(), "must_fix": [], "dependencies": [], "network": [], "evidence": [],
        "replay": original.map(|first| json!({"of": first.id, "differences": []})),
    }))
    .unwrap();
    store.keep(change)?;
    store.record_check(&mut report, &[], i64::MAX).map(|()| report)
}

impl TipChecker for Scripted<'_> {
    fn check(&self, request: &TipCheck<'_>, progress: &dyn Progress) -> Result<Report, Error> {
        while (request.is_base_pending)() {
            std::thread::sleep(Duration::from_millis(2));
        }
        match progress.is_cancelled() {
            true => Err(Error::Cancelled),
            false => record(self.0, request.id, request.change, Some(request.approved)),
        }
    }
}

fn open(folder: &Path) -> Store {
    Store::open(&Dirs::under(&folder.join("state")), &folder.join("repo")).unwrap()
}

struct Scenario {
    folder: PathBuf,
    store: Store,
    random: fastrand::Rng,
    /// In the order of their approval.
    changes: Vec<(Report, Sort)>,
    /// The checks whose rejection or withdrawal succeeded.
    stopped: BTreeSet<String>,
    outside_files: Vec<String>,
    kills: usize,
}

fn sh(folder: &Path, script: &str) -> Option<String> {
    let done = Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap();
    done.status.success().then(|| String::from_utf8(done.stdout).unwrap())
}

impl Scenario {
    fn git(&self, script: &str) -> Option<String> {
        sh(self.store.root(), script)
    }

    fn propose(&mut self, round: usize) -> (Report, Sort) {
        let sort = match self.random.u8(..20) {
            0 | 1 => Sort::Conflicting,
            2 | 3 => Sort::Clashing,
            4 => Sort::Wary(self.random.bool()),
            5 => Sort::NeverApproved,
            _ => Sort::Plain,
        };
        let (id, side) = (digest::new_id().unwrap(), if self.random.bool() { "left" } else { "right" });
        let mut files = vec![json!({"path": format!("own/{id}"), "content": id})];
        files.extend((sort == Sort::Conflicting).then(|| json!({"path": format!("shared/{round}"), "content": id})));
        files.extend((sort == Sort::Clashing).then(|| json!({"path": format!("clash/{round}-{side}"), "content": ""})));
        let edits = Edits::written(serde_json::from_value(files.into()).unwrap(), None).unwrap();
        let request = Request { source: Source::Edits(edits), base: None, message: Some(format!("{sort:?} {id}")) };
        (record(&self.store, &id, &self.store.resolve(&request).unwrap(), None).unwrap(), sort)
    }

    fn worker(&self) -> Child {
        Command::new(std::env::current_exe().unwrap()).env(WORKER, &self.folder).spawn().unwrap()
    }

    fn round(&mut self, round: usize) {
        let proposed: Vec<_> = (0..self.random.usize(6..16)).map(|_| self.propose(round)).collect();
        let approved: Vec<&(Report, Sort)> = proposed.iter().filter(|(_, sort)| *sort != Sort::NeverApproved).collect();
        for (report, sort) in &approved {
            let accepted = Vec::from_iter((*sort == Sort::Wary(true)).then_some(Kind::Policy));
            Decisions::of(&self.store).approve(report, &Approval { accepted, ..Approval::default() }).unwrap();
        }
        let mut workers = [self.worker(), self.worker()];
        for event in 0..self.random.usize(4..10) {
            std::thread::sleep(Duration::from_millis(self.random.u64(..250)));
            let (decisions, (report, _)) = (Decisions::of(&self.store), approved[self.random.usize(..approved.len())]);
            let is_stopped = match self.random.u8(..8) {
                0 => decisions.reject(report, "No.").is_ok(),
                1 => decisions.withdraw(report).is_ok(),
                2 => {
                    let file = format!("outside-{round}-{event}");
                    let commit = format!("echo >{file}; git add {file}; git commit -qm Outside --only {file}");
                    self.outside_files.extend(self.git(&commit).map(|_| file));
                    false
                }
                _ => {
                    let busy = workers.iter_mut().filter_map(|one| one.try_wait().unwrap().is_none().then_some(one));
                    self.kills += busy.map(|worker| worker.kill().unwrap()).count();
                    workers.iter_mut().for_each(|worker| _ = worker.wait());
                    // Some kills are followed at once by a rejection of the change that was landing.
                    let first = self.store.records().unwrap().merge_queue(None).unwrap().into_iter().next();
                    let first = first.and_then(|entry| approved.iter().find(|one| one.0.id == entry.approval.check));
                    let rejected =
                        first.filter(|one| self.random.u8(..4) == 0 && decisions.reject(&one.0, "No.").is_ok());
                    self.stopped.extend(rejected.map(|one| one.0.id.clone()));
                    workers = [self.worker(), self.worker()];
                    false
                }
            };
            self.stopped.extend(is_stopped.then(|| report.id.clone()));
        }
        let (ids, scripted): (Vec<String>, _) =
            (approved.iter().map(|one| one.0.id.clone()).collect(), &Scripted(&self.store));
        MergeQueue { store: &self.store, checker: scripted, progress: scripted }
            .wait_for(&ids, &mut |_, _| ())
            .unwrap();
        assert!(workers.iter_mut().all(|worker| worker.wait().unwrap().success()));
        self.changes.extend(proposed);
    }

    fn landings(&self) -> usize {
        self.store.records().unwrap().decisions(None).unwrap().iter().filter(|one| one.action == Action::Landed).count()
    }

    fn assert_nothing_is_lost_repeated_reverted_or_unapproved(&self) {
        let (records, mut expected) = (self.store.records().unwrap(), Vec::new());
        for (report, sort) in self.changes.iter().filter(|(_, sort)| *sort != Sort::NeverApproved) {
            match outcome_of(&records, &report.id).unwrap() {
                Outcome::Landed { .. } => {
                    assert!(!self.stopped.contains(&report.id), "{} was stopped, and landed", report.id);
                    expected.push(report.id.clone());
                }
                Outcome::NotLanded(why) => assert!(
                    self.stopped.contains(&report.id) || !matches!(sort, Sort::Plain | Sort::Wary(true)),
                    "{} was lost: {why}",
                    report.id
                ),
            }
        }
        let landings = records.decisions(None).unwrap().into_iter().filter(|one| one.action == Action::Landed);
        let landings: BTreeMap<String, _> =
            landings.map(|one| (one.commit.clone().unwrap().to_string(), one)).collect();
        let history = self.git("git log --first-parent --reverse --min-parents=1 --format='%H %T %P %s' main").unwrap();
        let mut landed = Vec::new();
        for line in history.lines().filter(|line| !line.ends_with("Outside")) {
            let [commit, tree, parent, _, id] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
            let (landing, check) = (&landings[commit], records.find(&landings[commit].check, None).unwrap());
            assert_eq!((check.base.as_str(), check.tree.as_str()), (parent, tree));
            assert!(check.token.is_some() && check.reasons().iter().all(|kind| landing.accepted.contains(kind)));
            landed.push(id.to_owned());
        }
        assert_eq!((&landed, self.landings()), (&expected, expected.len()));
        let files = self.git("git fsck --no-dangling >&2; git ls-tree -r --name-only main").unwrap();
        let own: BTreeSet<&str> = files.lines().filter_map(|path| path.strip_prefix("own/")).collect();
        assert_eq!(own, landed.iter().map(String::as_str).collect());
        assert!(self.outside_files.iter().all(|file| files.lines().any(|path| path == file)));
        assert!(records.merge_queue(None).unwrap().is_empty());
    }
}

/// Returns how many changes landed, how many were returned, and how many workers were killed.
fn run(seed: u64) -> [usize; 3] {
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let setup =
        "git init -q -b main repo; cd repo; git config user.name Tests; git config user.email tests@example.invalid
        git config maintenance.auto false; git commit -qm Start --allow-empty";
    sh(folder.path(), setup).unwrap();
    let mut scenario = Scenario {
        folder: folder.path().into(),
        store: open(folder.path()),
        random: fastrand::Rng::with_seed(seed),
        changes: Vec::new(),
        stopped: BTreeSet::new(),
        outside_files: Vec::new(),
        kills: 0,
    };
    for round in 0..LANDINGS_OF_A_SEED {
        if scenario.landings() < LANDINGS_OF_A_SEED {
            scenario.round(round);
        }
    }
    scenario.assert_nothing_is_lost_repeated_reverted_or_unapproved();
    let log = scenario.store.records().unwrap().decisions(None).unwrap();
    [scenario.landings(), log.iter().filter(|one| one.action == Action::Returned).count(), scenario.kills]
}

fn main() {
    if let Some(folder) = std::env::var_os(WORKER) {
        let store = &open(folder.as_ref());
        return MergeQueue { store, checker: &Scripted(store), progress: &Scripted(store) }.drain().unwrap();
    }
    let threads: Vec<_> = (0..SEEDS).map(|seed| std::thread::spawn(move || run(seed))).collect();
    let counts: Vec<[usize; 3]> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
    let [landed, returned, kills] = [0, 1, 2].map(|which| counts.iter().map(|of_seed| of_seed[which]).sum::<usize>());
    println!("{landed} changes landed, {returned} were returned, and {kills} workers were killed");
    assert!(landed >= 1000 && returned > 0 && kills > 0);
}
