//! Findings about weak isolation and denied network requests.

use proofbox_report::text::some_of;
use proofbox_report::{Effect, Finding, Kind, SandboxMode};

use crate::facts::check::Facts;
use crate::findings::assessment::Assessment;

pub(crate) fn judge(facts: &Facts, assessment: &mut Assessment) {
    if facts.mode == SandboxMode::Local {
        let message = "it ran in local mode, where nothing kept the change from altering the results";
        assessment.add(Finding::new(Kind::Isolation, Effect::Review, message));
    }
    if let Some(why) = facts.sandboxes.isolation.as_ref().and_then(|weakest| weakest.leak.as_ref()) {
        let finding =
            Finding::new(Kind::Isolation, Effect::Review, format!("the change could reach the network, because {why}"));
        assessment.add(finding.remedy("use a network plugin that enforces NetworkPolicy, or let pods close their own network; see docs/kubernetes.md"));
    }
    if !facts.sandboxes.dropped_artifacts.is_empty() {
        let names = Vec::from_iter(&facts.sandboxes.dropped_artifacts);
        assessment.add(Finding::new(
            Kind::Limit,
            Effect::Note,
            format!("this evidence was too large to keep: {}", some_of(&names)),
        ));
    }
    assessment.findings.extend(facts.leak_risk.iter().map(|risk| Finding::new(Kind::Network, Effect::Note, risk)));
    // Many suites try the network and work without it, so denials are reported only if they may explain a failure.
    let fails = assessment.strongest() >= Effect::Inconclusive || !assessment.tests.still_failing.is_empty();
    if fails && !facts.sandboxes.denied.is_empty() {
        let tried: Vec<String> = facts.sandboxes.denied.iter().map(ToString::to_string).collect();
        let rules: Vec<&String> =
            facts.sandboxes.denied.iter().filter_map(|tried| tried.allow.as_ref()).take(5).collect();
        let mut finding =
            Finding::new(Kind::Network, Effect::Note, format!("the tests could not reach {}", some_of(&tried)));
        if !rules.is_empty() {
            finding =
                finding.remedy(format!("commit `allow = {rules:?}` under [network] in proofbox.toml, or a [[mock]]"));
        }
        assessment.add(finding);
    }
}
