//! The tests that a report's witnesses come with.

use proofbox_report::text::one_line;
use proofbox_report::{Effect, Report};

/// Each begins with a comment that names its file. Those of notes are given only if there are no others.
pub fn tests(report: &Report) -> Option<String> {
    let all = || report.findings.iter().filter_map(|finding| Some((finding.effect, finding.witness.as_ref()?)));
    let strongest = all().map(|(effect, _)| effect).max().unwrap_or(Effect::Note);
    let files =
        all().filter(|(effect, witness)| *effect == strongest && !witness.test.is_empty()).map(|(_, witness)| {
            let comment =
                if witness.test_path.ends_with(".py") || witness.test_path.ends_with(".toml") { "#" } else { "//" };
            format!("{comment} {}\n{}", one_line(&witness.test_path), witness.test)
        });
    Some(files.collect::<Vec<_>>().join("\n\n")).filter(|text| !text.is_empty())
}
