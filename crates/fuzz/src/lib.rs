//! Fuzz targets. None may panic, whatever its input. Each tells whether the input meant something to the parser.

// These are private to their crates.
#[path = "../../net/src/dns.rs"]
mod dns;
#[path = "../../git/src/patch/sections.rs"]
mod sections;
#[path = "../../git/src/patch/wrapping.rs"]
mod wrapping;

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use proofbox_ecosystems::{Build, Suite, TestScript, dependencies, devcontainer, harness, results};
use proofbox_judge::CommandRun;
use proofbox_net::{Redactor, Rule};
use proofbox_report::{Policy, Proposal, text, units};
use proofbox_syntax::secrets::Secrets;
use proofbox_syntax::{highlight, honesty, mutants, symbols};

type Target = fn(&[u8]) -> bool;
type Files = BTreeMap<String, String>;

pub const TARGETS: [(&str, Target); 6] = [
    ("patch", patch),
    ("settings", settings),
    ("results", results),
    ("manifests", manifests),
    ("source", source),
    ("network", network),
];

/// A file's name on the first line, then its old text, and after a form feed its new one.
fn versions(input: &[u8]) -> (String, [Files; 2]) {
    let text = String::from_utf8_lossy(input);
    let (name, rest) = text.split_once('\n').unwrap_or_default();
    let (old, new) = rest.split_once('\x0c').unwrap_or((rest, rest));
    (name.into(), [old, new].map(|text| [(name.into(), text.into())].into()))
}

fn patch(input: &[u8]) -> bool {
    let text = wrapping::unwrapped(input);
    if wrapping::is_mail(&text) {
        wrapping::mails(&text);
    }
    let Ok(sections) = sections::read(&text) else { return false };
    for section in &sections {
        _ = (section.has_context(), section.text(false), section.text(true));
    }
    !sections::strips(&sections).is_empty()
}

fn settings(input: &[u8]) -> bool {
    let text = text::decoded(input);
    let size = units::parse_size(&text).map(units::show_size);
    let duration = units::parse_duration(&text).map(units::show_duration);
    let policy =
        Policy::parse("proofbox.toml", &text).map(|policy| proofbox_ecosystems::suites(&Files::new(), &policy));
    Proposal::parse(input).is_ok() || policy.is_ok() || size.is_ok() || duration.is_ok()
}

fn results(input: &[u8]) -> bool {
    let (name, [files, _]) = versions(input);
    let (suite, output) = (Suite::bare(), results::readable(files[&name].as_bytes()));
    let script = TestScript { command: "true".into(), parts: Vec::new(), script: String::new(), env: BTreeMap::new() };
    let (run, reports) =
        (CommandRun { status: 1, ..CommandRun::default() }, [(name.clone(), files[&name].clone().into())]);
    let build = Build { command: String::new(), needed: true, advisory: false, is_optional: false };
    let built = results::build_run(&suite, &files, &build, run.clone(), &output);
    dependencies::missing_package(&output);
    results::test_run(&suite, &files, &script, run, &output, &reports.into()).tests.len() > 1
        || !built.errors.is_empty()
}

fn manifests(input: &[u8]) -> bool {
    let (name, [base, change]) = versions(input);
    if proofbox_report::check_path(&name).is_err() {
        return false;
    }
    let [old, new] = [&base, &change].map(|files| Some(files[&name].as_bytes()));
    _ = (
        harness::is_edited(&name, old, new),
        harness::swap_tests(&name, new, old),
        dependencies::seen_by_fetch(&base, &change),
    );
    let changes = dependencies::changes(&base, &change, &BTreeSet::from([name]));
    for suite in proofbox_ecosystems::suites(&base, &Policy::default()) {
        _ = (
            suite.test_script(&base),
            suite.test_drivers(&base),
            dependencies::fetch(&base, &change, &suite, &changes),
        );
    }
    matches!(devcontainer::read(&base), Ok(Some(_))) || !changes.is_empty()
}

fn source(input: &[u8]) -> bool {
    let (name, [base, change]) = versions(input);
    let (old, new) = (&base[&name], &change[&name]);
    _ = (
        harness::signs_of_tampering(&name, old, new),
        honesty::adds_nondeterminism(&name, old, new),
        symbols::outline(&name, new),
    );
    Secrets::default().scan(&name, old, new);
    assert!(highlight::stretches(&name, new).into_iter().all(|(range, _)| new.get(range).is_some()));
    mutants::of(&name, old, new).iter().for_each(|mutant| _ = (mutant.apply(new), mutant.lines(new)));
    !honesty::test_edits(&base, &change, [&name]).is_empty()
}

fn network(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    _ = (proofbox_net::urls_in(&text), proofbox_net::without_credentials(&text));
    let rule = text.parse::<Rule>().ok();
    assert!(rule.iter().all(|rule| rule.to_string().parse::<Rule>().is_ok_and(|again| again == *rule)), "{rule:?}");

    // However a stream is cut, none of its length is lost and no secret gets through.
    let (secret, mut passed) = ("abcabd-secret", Vec::new());
    let mut redactor = Redactor::new([secret]);
    input.chunks(input.len() % 7 + 1).for_each(|piece| passed.extend(redactor.push(piece)));
    passed.extend(redactor.finish());
    assert!(passed.len() == input.len() && !String::from_utf8_lossy(&passed).contains(secret));

    dns::answer(input, |_| Some(Ipv4Addr::LOCALHOST)).is_some() || rule.is_some()
}

#[test]
fn every_seed_reaches_its_parser() {
    for (name, target) in TARGETS {
        for seed in std::fs::read_dir(format!("{}/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
            let seed = seed.unwrap().path();
            assert!(target(&std::fs::read(&seed).unwrap()), "{seed:?}");
        }
    }
}
