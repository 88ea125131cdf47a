//! The only place where a verdict is decided.

mod builds;
mod confidence;
mod dependencies;
mod honesty;
mod inquiry;
mod must_fix;
mod rates;
mod record;
mod runtime;
mod summary;
mod test_runs;
#[cfg(test)]
mod tests;

pub use builds::new_errors;
pub use inquiry::{Weighed, weigh};
pub use must_fix::names as names_test;
pub use record::{Dispute, disagreeing, dispute, flaky_on_base, new_tests};
pub use runtime::{probe_id, runtime_dispute};

use crate::text::some_of;
use crate::{Effect, Finding, Kind, Observations, Obstacle, SandboxMode, Setup, SuiteObservation, Tests, Verdict};

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    pub summary: String,
    /// Strongest first.
    pub findings: Vec<Finding>,
    pub tests: Tests,
    pub probes: Vec<crate::ProbeReport>,
    pub inquiry: Option<crate::Inquiry>,
    pub confidence: crate::Confidence,
}

/// The findings and counts so far.
#[derive(Default)]
struct Ledger {
    findings: Vec<Finding>,
    tests: Tests,
}

impl Ledger {
    fn add(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    fn strongest(&self) -> Effect {
        self.findings.iter().map(|finding| finding.effect).max().unwrap_or(Effect::Note)
    }
}

pub fn judge(seen: &Observations) -> Judgement {
    let mut ledger = Ledger::default();
    for error in &seen.syntax {
        let finding = if error.certain {
            Finding::new(Kind::Syntax, Effect::Fail, &error.message)
        } else {
            Finding::new(Kind::Syntax, Effect::Note, format!("this may not parse: {}", error.message))
        };
        ledger.add(finding.at(Some(error.path.clone()), error.line));
    }
    ledger.findings.extend(seen.obstacles.iter().map(|obstacle| hindered(obstacle, Effect::Inconclusive)));
    for concern in &seen.concerns {
        let path = Some(concern.path.clone()).filter(|path| !path.is_empty());
        let finding = Finding::new(concern.kind, Effect::Review, &concern.message).at(path, concern.line);
        ledger.add(finding.detail(concern.detail.clone().unwrap_or_default()));
    }
    judge_credentials(seen, &mut ledger);
    dependencies::judge(seen, &mut ledger);
    for suite in &seen.suites {
        let before = ledger.findings.len();
        judge_setup(suite, &mut ledger);
        builds::judge(suite, &mut ledger);
        test_runs::judge(suite, &mut ledger);
        note_shortcuts(suite, &mut ledger);
        if matches!(suite.setup, Setup::Unfetched { .. }) {
            // The missing dependency may be all that is wrong.
            ledger.findings[before..]
                .iter_mut()
                .for_each(|finding| finding.effect = finding.effect.min(Effect::Inconclusive));
        }
    }
    if runtime::probes(&seen.runtime).iter().any(|probe| probe.change.passed + probe.base.passed > 0) {
        // A probe vouches for a project that has no other tests.
        ledger.findings.retain(|finding| (finding.kind, finding.effect) != (Kind::NoTests, Effect::Review));
    }
    for finding in ledger
        .findings
        .iter_mut()
        .filter(|finding| finding.message.contains("no test loaded") && !seen.runtime.probes.is_empty())
    {
        finding.message += ", though a probe may have";
    }
    let before = ledger.findings.len();
    let probes = runtime::judge(&seen.runtime, &mut ledger);
    if seen.suites.iter().any(|suite| matches!(suite.setup, Setup::Unfetched { .. })) {
        ledger.findings[before..]
            .iter_mut()
            .for_each(|finding| finding.effect = finding.effect.min(Effect::Inconclusive));
    }
    must_fix::judge(seen, &mut ledger);
    if let Some(rejection) = &seen.rejection {
        let message = format!("{} rejected an earlier check, {}", rejection.by, rejection.check);
        ledger
            .add(Finding::new(Kind::Rejected, Effect::Note, message).detail(rejection.why.clone().unwrap_or_default()));
    }
    judge_surroundings(seen, &mut ledger);
    judge_reach(seen, &mut ledger);
    let inquiry = seen.inquiry.as_ref().map(|seen| inquiry::judge(seen, &mut ledger));
    if let Some(review) = &seen.disproved_by {
        let message = format!("the review {review} reproduced a fault in this change");
        let finding = Finding::new(Kind::Reproduction, Effect::Review, message);
        ledger.add(
            finding.remedy(format!("`proofbox show {review}`; accept this only if that behaviour is meant to change")),
        );
    }

    let verdict = match ledger.strongest() {
        Effect::Note => Verdict::Pass,
        Effect::Review => Verdict::Review,
        Effect::Inconclusive => Verdict::Inconclusive,
        Effect::Fail => Verdict::Fail,
    };
    let Ledger { mut findings, tests } = ledger;
    // Suites that share a folder see the same edits.
    let mut said = std::collections::HashSet::new();
    findings.retain(|finding| said.insert((finding.message.clone(), finding.path.clone(), finding.line)));
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.effect));
    let (summary, confidence) = (summary::of(verdict, &findings, &tests), confidence::of(verdict, seen, &tests));
    Judgement { verdict, summary, findings, tests, probes, inquiry, confidence }
}

fn judge_credentials(seen: &Observations, ledger: &mut Ledger) {
    if !seen.excluded.is_empty() {
        let message = format!("left out of the change, as untracked credential files: {}", some_of(&seen.excluded));
        let remedy = "add them to .gitignore; or, if one belongs in the repository, `git add` it in the checkout";
        ledger.add(Finding::new(Kind::Secret, Effect::Note, message).remedy(remedy));
    }
    if let Some(why) = &seen.unsearched_history {
        let message = "the branch's commits land with it, and could not all be searched for secrets";
        let finding = Finding::new(Kind::Secret, Effect::Review, message).detail(why);
        ledger.add(finding.remedy("fetch all of the branch, or squash it"));
    }
}

fn judge_surroundings(seen: &Observations, ledger: &mut Ledger) {
    if seen.mode == SandboxMode::Local {
        let message = "it ran in local mode, where nothing kept the change from altering the results";
        ledger.add(Finding::new(Kind::Isolation, Effect::Review, message));
    }
    if let Some(why) = &seen.open_network {
        let finding =
            Finding::new(Kind::Isolation, Effect::Review, format!("the change could reach the network, because {why}"));
        ledger.add(finding.remedy("use a network plugin that enforces NetworkPolicy, or let pods close their own network; see docs/kubernetes.md"));
    }
    ledger.findings.extend(seen.leak_risk.iter().map(|risk| Finding::new(Kind::Network, Effect::Note, risk)));
    // Many suites try the network and do without. It is only worth a word where it may explain a failure.
    let fails = ledger.strongest() >= Effect::Inconclusive || !ledger.tests.still_failing.is_empty();
    if fails && !seen.denied.is_empty() {
        let tried: Vec<String> = seen.denied.iter().map(ToString::to_string).collect();
        let rules: Vec<&String> = seen.denied.iter().filter_map(|tried| tried.allow.as_ref()).take(5).collect();
        let mut finding =
            Finding::new(Kind::Network, Effect::Note, format!("the tests could not reach {}", some_of(&tried)));
        if !rules.is_empty() {
            finding =
                finding.remedy(format!("commit `allow = {rules:?}` under [network] in proofbox.toml, or a [[mock]]"));
        }
        ledger.add(finding);
    }
}

fn hindered(obstacle: &Obstacle, effect: Effect) -> Finding {
    Finding::new(obstacle.kind, effect, &obstacle.message)
        .detail(obstacle.detail.clone().unwrap_or_default())
        .remedy(&obstacle.remedy)
}

/// A project that the change does not touch may be beyond judging without holding the change up.
fn unless_bystander(suite: &SuiteObservation, effect: Effect) -> Effect {
    if suite.bystander { Effect::Note } else { effect }
}

/// Names the suite in a message, if there are several.
fn in_suite(suite: &SuiteObservation, text: impl AsRef<str>) -> String {
    if suite.name.is_empty() { text.as_ref().to_owned() } else { format!("[{}] {}", suite.name, text.as_ref()) }
}

fn note_shortcuts(suite: &SuiteObservation, ledger: &mut Ledger) {
    match &suite.left_out {
        Some(Ok(number)) => ledger.tests.left_out += number,
        Some(Err(why)) => {
            let message = in_suite(suite, format!("this quick check ran every test, because {why}"));
            ledger.add(Finding::new(Kind::Untested, Effect::Note, message));
        }
        None => {}
    }
    if !suite.worse_when_split.is_empty() {
        let message = format!(
            "the suite ran again in its own order; only when split does it fail {}",
            some_of(&suite.worse_when_split)
        );
        let finding = Finding::new(Kind::OrderDependent, Effect::Note, in_suite(suite, message));
        ledger.add(
            finding.remedy("`proofbox shuffle` finds what a test depends on; or take `split` out of proofbox.toml"),
        );
    }
}

fn judge_setup(suite: &SuiteObservation, ledger: &mut Ledger) {
    if let Some(obstacle) = &suite.obstacle {
        let obstacle = Obstacle { message: in_suite(suite, &obstacle.message), ..obstacle.clone() };
        ledger.add(hindered(&obstacle, unless_bystander(suite, Effect::Inconclusive)));
    }
    match &suite.setup {
        Setup::Current => {}
        Setup::Broken(run) => {
            let message = in_suite(suite, format!("setup works on the base, but {} on the change", run.ending()));
            ledger.add(Finding::new(Kind::Compile, Effect::Fail, message).detail(&run.tail));
        }
        Setup::NoSuchPackage { name, run } => {
            let message = in_suite(suite, format!("the change depends on {name}, which the registry does not have"));
            ledger.add(Finding::new(Kind::Dependency, Effect::Fail, message).detail(&run.tail));
        }
        Setup::Unfetched { why, detail } => {
            let message = in_suite(suite, format!("the tests ran with the base's dependencies, because {why}"));
            let finding = Finding::new(Kind::Dependency, Effect::Review, message).detail(detail);
            ledger.add(
                finding
                    .remedy("land the change of dependencies by itself first; setup then installs it like any other"),
            );
        }
        Setup::Stale { inputs } => {
            let message =
                format!("setup read {}, and cannot be repeated on the change without network", some_of(inputs));
            let finding = Finding::new(Kind::StaleSetup, Effect::Review, in_suite(suite, message));
            ledger.add(finding.remedy("in proofbox.toml, keep downloads in `setup` and move the rest to `build`"));
        }
    }
    let copies = suite.change.iter().take(1).flat_map(|run| &run.stale_copies);
    for (path, copy) in copies.filter(|(path, _)| suite.changed.contains(path)) {
        let message = in_suite(suite, format!("the tests loaded {copy}, a copy of this file from before the change"));
        let finding = Finding::new(Kind::StaleSetup, Effect::Inconclusive, message).at(Some(path.clone()), None);
        ledger.add(finding.remedy("install the project as editable in `setup`, or install it in `build`"));
    }
    if suite.ignores_sources {
        let message = "the tests pass even with every source file spoiled, so they do not run the change's code";
        let finding = Finding::new(Kind::StaleSetup, Effect::Review, in_suite(suite, message));
        ledger.add(finding.remedy(
            "if the image holds a copy of the project, take it out, and build or install the project in `build`",
        ));
    }
}

/// A pass must rest on tests that ran, under the base's policy, with all of the change in view.
fn judge_reach(seen: &Observations, ledger: &mut Ledger) {
    if seen.empty {
        ledger.add(Finding::new(Kind::Untested, Effect::Note, "the change is empty: its tree is the base's"));
    }
    if seen.policy_from_flag {
        ledger.add(Finding::new(Kind::Policy, Effect::Review, "the policy came from --config, not from the base"));
    }
    for folder in &seen.new_projects {
        let message = "the change adds a project; commands come from the base, so its tests did not run";
        ledger.add(Finding::new(Kind::Untested, Effect::Review, message).at(Some(folder.clone()), None));
    }
    for (path, moved) in &seen.missing_submodules {
        let effect = if *moved { Effect::Inconclusive } else { Effect::Note };
        let finding = Finding::new(Kind::Setup, effect, "this submodule's pinned commit is not on this machine");
        ledger.add(finding.at(Some(path.clone()), None).remedy("run `git submodule update --init --recursive`"));
    }
    let told = ledger.findings.iter().any(|finding| finding.kind == Kind::NoTests && finding.effect > Effect::Note);
    if ledger.tests.passed == 0 && ledger.strongest() <= Effect::Review && !told {
        let finding = Finding::new(Kind::NoTests, Effect::Review, "no test ran and passed on the change");
        ledger.add(finding.remedy(NAME_THE_TESTS));
    }
}

const NAME_THE_TESTS: &str = "add tests, or commit a proofbox.toml that names the test command (`proofbox init`)";
