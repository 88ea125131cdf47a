//! Runs the tests that make HTTP requests again on both sides, with variants of those requests, and compares the answers.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_calls::Value;
use proofbox_calls::requests::{self, AnswerDifference, Exchange, Request};
use proofbox_ecosystems::{RequestOrigin, Selection, Suite, request_test};
use proofbox_judge::plan::Checkout;
use proofbox_judge::{CallDifference, CallFacts, Cause, SuiteFacts, TestResult, TestRun, function_markers, plan};
use proofbox_report::Witness;
use proofbox_store::Error;
use proofbox_workspace::{BuiltTree, TestOptions};

use crate::context::CheckContext;
use crate::stages::build::BuiltSides;

const MAX_VARIED_REQUESTS: usize = 30;
/// Of one route, if they alter nothing.
const MAX_VARIED_OF_A_ROUTE: usize = 3;
const MAX_DIFFERENCES: usize = 6;

/// The literals of the diff, and then those of the changed functions.
pub(crate) fn constants(context: &CheckContext<'_>) -> Vec<Value> {
    let catalog = &context.instrumentation.catalog;
    let all = catalog
        .hints
        .added
        .iter()
        .chain(&catalog.hints.removed)
        .chain(catalog.changed().flat_map(|function| &function.constants));
    let mut seen = BTreeSet::new();
    all.filter(|value| !matches!(value, Value::Int(0 | 1)) && seen.insert(*value)).cloned().collect()
}

/// `markers` are those of the changed code that the request may have run.
pub(crate) fn fact(
    context: &CheckContext<'_>,
    found: &AnswerDifference<'_>,
    origin: Option<RequestOrigin<'_>>,
    markers: BTreeSet<u32>,
) -> CallDifference {
    let (files, test) = (&context.instrumentation.files, request_test(&context.subject.tree, found, origin));
    let code = || files.iter().flat_map(|file| file.code.iter().map(move |code| (file, code)));
    let ran =
        code().find(|(_, code)| code.marker.is_some_and(|marker| markers.contains(&marker))).or_else(|| code().next());
    CallDifference {
        subject: found.change.request.route(),
        path: ran.map(|(file, _)| file).or(files.first()).map(|file| file.path.clone()),
        line: ran.and_then(|(_, code)| code.lines.first().copied()),
        witness: Witness {
            call: found.call.clone(),
            base: found.was.clone(),
            change: found.now.clone(),
            test: test.text,
            test_path: test.path,
        },
        kind: found.kind,
        markers,
        is_tied_to_literals: false,
        is_hidden_by_callers: false,
    }
}

/// By what a recorder knows a request. A variant that alters data may make its test fail, so each route gets those once.
fn variants<'a>(requests: impl Iterator<Item = &'a Request>, constants: &[Value]) -> BTreeMap<String, Vec<Request>> {
    let (mut all, mut routes) = (BTreeMap::new(), BTreeMap::<String, usize>::new());
    let mut requests = Vec::from_iter(BTreeSet::from_iter(requests));
    requests.sort_by_key(|request| !request.has_credentials);
    for request in requests {
        let seen = routes.entry(request.route()).or_default();
        if *seen < if request.is_safe() { MAX_VARIED_OF_A_ROUTE } else { 1 } && all.len() < MAX_VARIED_REQUESTS {
            *seen += 1;
            let Request { method, target, body, has_credentials } = request;
            all.insert(format!("{method} {target} {} {body}", u8::from(*has_credentials)), request.variants(constants));
        }
    }
    all
}

pub(crate) fn compare(
    context: &CheckContext<'_>,
    suite: &Suite,
    sides: &BuiltSides<'_>,
    facts: &SuiteFacts,
    checkout: Checkout,
) -> Result<CallFacts, Error> {
    let (runner, files) = (context.runner, &context.instrumentation.files);
    let Some(plan::RequestReplay { run, tests, requests }) = plan::requests_to_replay(facts, files) else {
        return Ok(CallFacts::default());
    };
    let began = std::time::Instant::now();
    runner.say(suite, "sending the tests' requests to the base and to the change");
    let variants =
        serde_json::json!(variants(requests.iter().copied().filter(|_| runner.is_closed()), &constants(context)))
            .to_string();
    let selection = Some(Selection { tests: tests.as_deref(), requests: Some(&variants), ..Selection::default() });
    let (options, timeout) =
        (TestOptions { checkout, selection, bytecode: true, round: 0 }, plan::hang_timeout(&facts.change, facts));
    let replay = |side: &BuiltTree<'_>, round: usize| {
        let run = side.test(runner, suite, TestOptions { round, ..options }, &|taken| {
            timeout.is_some_and(|limit| taken > limit)
        })?;
        Ok(run.trace.requests.into_iter().map(|(_, exchange)| exchange).collect::<Vec<Exchange>>())
    };
    let (mut base, mut change) = (Vec::new(), Vec::new());
    // A second run of each side shows what varies by itself.
    while base.is_empty() || (base.len() == 1 && !requests::differences(&base, &change).is_empty()) {
        let round = base.len();
        let (one, other) =
            runner.both(|| replay(&sides.base, round), || replay(sides.change(runner, suite)?, round))?;
        base.push(one);
        change.push(other);
    }
    let describe = |found: &AnswerDifference<'_>| {
        let tests = tests_of(run, found.change);
        let ran_in = |causes: &BTreeSet<Cause>| {
            causes
                .iter()
                .any(|cause| matches!(cause, Cause::Tests(ids) if tests.iter().any(|test| ids.contains(&test.id))))
        };
        let all = files.iter().flat_map(|file| &file.code).filter_map(|code| code.marker);
        let own: BTreeSet<u32> =
            all.clone().filter(|marker| run.trace.markers.get(marker).is_some_and(ran_in)).collect();
        let test = tests.into_iter().chain(&run.tests).find(|test| test.file.is_some());
        let origin = RequestOrigin {
            file: test.and_then(|test| test.file.as_deref()).unwrap_or("test.js"),
            runner: test.and_then(|test| test.runner.as_deref()),
        };
        fact(context, found, Some(origin), if own.is_empty() { function_markers(files) } else { own })
    };
    let differences = requests::differences(&base, &change).iter().take(MAX_DIFFERENCES).map(describe).collect();
    runner.recorder.add_time("compare", began.elapsed());
    Ok(CallFacts { requests: base[0].len().min(change[0].len()), differences, ..CallFacts::default() })
}

/// The tests that made requests of the same route in the first run.
fn tests_of<'a>(run: &'a TestRun, exchange: &Exchange) -> Vec<&'a TestResult> {
    let is_alike = |own: &Exchange| {
        own.request.route() == exchange.request.route() && (exchange.origin.is_empty() || own.origin == exchange.origin)
    };
    let causes = run.trace.requests.iter().filter(|(_, own)| is_alike(own));
    let ids: BTreeSet<&String> = causes
        .filter_map(|(cause, _)| if let Cause::Tests(ids) = cause { Some(ids) } else { None })
        .flatten()
        .collect();
    run.tests.iter().filter(|test| ids.contains(&test.id)).collect()
}
