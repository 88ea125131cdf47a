//! SARIF 2.1.0: a result for each finding.

use std::collections::BTreeSet;

use proofbox_report::text::printable;
use proofbox_report::{Effect, Explanation, Finding, Kind, POLICY_FILE, Report, Verdict};
use serde_json::{Value, json};

use crate::formats::uri::as_uri;

pub fn sarif(report: &Report) -> Value {
    let result = |finding: &Finding| {
        let level = match finding.effect {
            Effect::Fail | Effect::Inconclusive => "error",
            Effect::Review => "warning",
            Effect::Note => "note",
        };
        let parts = [Some(&finding.message), finding.detail.as_ref(), finding.remedy.as_ref()];
        let text = parts.into_iter().flatten().map(|part| printable(part)).collect::<Vec<_>>().join("\n");
        // Brackets would make a link, and braces a placeholder.
        let text =
            text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}");
        // Code scanning rejects a result without a location.
        let path = finding.path.as_deref().or(report.files.first().map(|file| &*file.path)).unwrap_or(POLICY_FILE);
        let line = finding.line.filter(|_| !finding.points_at_base()).unwrap_or(1).max(1);
        let place = json!({"artifactLocation": {"uri": as_uri(path)}, "region": {"startLine": line}});
        let mut result = json!({"ruleId": finding.kind, "level": level, "message": {"text": text}, "locations": [{"physicalLocation": place}]});
        finding.witness.iter().for_each(|witness| result["properties"] = json!({"witness": witness}));
        result
    };
    let kinds: BTreeSet<_> = report.findings.iter().map(|finding| finding.kind).collect();
    let rule = |kind: Kind| {
        let Explanation { meaning, action, .. } = kind.explanation();
        json!({"id": kind, "fullDescription": {"text": meaning}, "help": {"text": action}})
    };
    let rules: Value = kinds.into_iter().map(rule).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "proofbox", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": report.verdict != Verdict::Inconclusive}],
            "results": report.findings.iter().map(result).collect::<Value>(),
            "properties": {"check": report.id, "verdict": report.verdict, "base": report.base, "tree": report.tree, "lines": report.lines, "comparison": report.comparison},
        }],
    })
}
