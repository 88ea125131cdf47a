use std::collections::BTreeSet;

use super::*;
use crate::{
    Call, Catalog, DifferenceKind, End, Exception, Function, Hints, Input, Location, Name, Outcome, Parameter,
    RecordedCall, RunOptions, Type, Value, Worker, confirm,
};

const MARKER: u32 = 7;

/// Stands in for a sandbox. The function also gets the number of calls so far.
struct Side(fn(&Value, i64) -> End, i64);

impl Worker for Side {
    fn run(&mut self, inputs: &[Input], _: RunOptions) -> Vec<Outcome> {
        let run = |input: &Input| {
            self.1 += 1;
            Outcome { end: self.0(&input.call.args[0], self.1), markers: [0, MARKER].into(), ..Outcome::default() }
        };
        inputs.iter().map(run).collect()
    }

    fn restart(&mut self, _: u32) {}
}

fn catalog(of: &str, added: &[Value]) -> Catalog {
    let function = Function {
        name: "f".into(),
        has_entry_marker: true,
        parameters: vec![Parameter {
            name: "a".into(),
            of: Type::parse(of),
            passing: crate::Passing::PositionOrKeyword,
            ..Parameter::default()
        }],
        constants: vec![Value::Int(5000)],
        markers: [(MARKER, 2)].into(),
        location: Some(Location { name: Name { module: "m".into(), name: "f".into() }, is_internal: false }),
        ..Function::default()
    };
    Catalog {
        functions: [(0, function)].into(),
        hints: Hints { added: added.into(), ..Hints::default() },
        has_entry_markers: true,
        ..Catalog::default()
    }
}

fn run(catalog: &Catalog, seeds: &[Value], proven: &[u32], sides: [fn(&Value, i64) -> End; 2]) -> SearchResult {
    let record = |seed: &Value| RecordedCall {
        receiver: None,
        call: Call { function: Some(0), args: vec![seed.clone()], ..Call::default() },
    };
    let (recorded, [mut base, mut change]): (Vec<_>, _) =
        (seeds.iter().map(record).collect(), sides.map(|side| Side(side, 0)));
    search(
        catalog,
        &recorded,
        Proven { markers: proven.iter().copied().collect(), ..Proven::default() },
        [&mut base, &mut change],
        Budget { inputs: 600, micros: 1000 },
    )
}

fn int(value: &Value) -> i64 {
    let Value::Int(number) = value else { panic!("the type was not kept: {value:?}") };
    *number
}

fn answer(number: impl Into<i64>) -> End {
    End::Returned(Value::Int(number.into()))
}

fn witness(result: &SearchResult) -> &Value {
    &result.candidates[0].examples[0].0.call.args[0]
}

#[test]
fn a_boundary_is_found_from_a_recorded_call_or_from_a_type() {
    let sides: [fn(&Value, i64) -> End; 2] = [|a, _| answer(int(a) >= 5000), |a, _| answer(int(a) > 5000)];
    assert_eq!(witness(&run(&catalog("", &[]), &[Value::Int(100)], &[], sides)), &Value::Int(5000));
    assert_eq!(witness(&run(&catalog("int", &[]), &[], &[], sides)), &Value::Int(5000));
    assert_eq!(run(&catalog("", &[]), &[], &[], sides).tallies[&0].gap, Some(Gap::NoInputs));
}

#[test]
fn a_witness_is_shrunk() {
    let distinct = |a: &Value, _| answer(BTreeSet::from_iter(a.children()).len() as i64);
    let seed = Value::List([300, 100, 200, 4000].map(Value::Int).into());
    let result = run(&catalog("", &[]), &[seed], &[], [|a, _| answer(a.children().len() as i64), distinct]);
    assert_eq!(witness(&result), &Value::List(vec![Value::Int(0); 2]));
}

#[test]
fn sides_that_agree_vouch_for_their_markers_unless_something_varies() {
    let alike = run(&catalog("int", &[]), &[], &[], [|a, _| answer(int(a) * 2), |a, _| answer(int(a) + int(a))]);
    assert!(alike.candidates.is_empty() && alike.tallies[&0].agreed == [MARKER].into() && !alike.tallies[&0].has_doubt);
    let clock = run(&catalog("int", &[]), &[], &[], [|_, now| answer(now), |_, now| answer(-now)]);
    assert!(clock.candidates.is_empty() && clock.tallies[&0].has_doubt);
}

#[test]
fn a_fix_for_its_tests_literals_alone_is_told_from_a_real_one() {
    let (catalog, seed) = (catalog("", &[Value::Int(1000), Value::Int(900)]), [Value::Int(1000)]);
    let fitted = run(
        &catalog,
        &seed,
        &[MARKER],
        [|a, _| answer(int(a)), |a, _| answer(if int(a) == 1000 { 900 } else { int(a) })],
    );
    let real = run(&catalog, &seed, &[MARKER], [|a, _| answer(int(a)), |a, _| answer(int(a).min(900))]);
    assert_eq!(
        [&fitted, &real].map(|result| (result.candidates[0].is_covered, result.candidates[0].is_tied_to_literals)),
        [(true, true), (true, false)]
    );
}

#[test]
fn a_new_crash_goes_before_the_difference_that_a_test_covers() {
    let change = |a: &Value, _| match int(a) {
        0 => End::Raised(Exception {
            classes: vec!["ZeroDivisionError".into()],
            message: String::new(),
            is_deliberate: false,
        }),
        other => answer(100 / other),
    };
    let result = run(&catalog("int", &[]), &[], &[MARKER], [|_, _| answer(1), change]);
    assert_eq!(
        (result.candidates.len(), result.candidates[0].kind, witness(&result)),
        (1, DifferenceKind::Crash, &Value::Int(0))
    );
}

#[test]
fn a_candidate_is_confirmed_only_if_it_differs_again() {
    let result = run(&catalog("int", &[]), &[], &[], [|_, _| answer(1), |_, _| answer(2)]);
    let again =
        |base, change| confirm(&mut [&mut Side(base, 0), &mut Side(change, 0)], &result.candidates[0], false).is_some();
    assert!(again(|_, _| answer(1), |_, _| answer(2)));
    assert!(!again(|_, _| answer(1), |_, _| answer(1)));
    assert!(!again(|_, count| answer(1 + count / 4), |_, _| answer(2)));
}
