//! Simpler forms of an input.

use std::ops::Range;

use crate::catalog::Catalog;
use crate::function::Passing;
use crate::value::{Call, Input, Value};
use crate::vary::texts::tokens;

/// The ranges to try leaving out: all, halves, quarters, and so on down to single items.
fn ranges(length: usize) -> impl Iterator<Item = Range<usize>> {
    let widths = std::iter::successors(Some(length), |width| (*width > 1).then_some(width.div_ceil(2)))
        .filter(|width| *width > 0);
    widths.flat_map(move |width| (0..length).step_by(width).map(move |start| start..length.min(start + width))).take(32)
}

fn shorter<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    ranges(items.len()).map(|range| [&items[..range.start], &items[range.end..]].concat())
}

fn with_fewer_arguments(catalog: &Catalog, call: &Call) -> Vec<Call> {
    let function = catalog.of_call(call);
    // JavaScript lets a caller leave out any argument.
    let is_optional = |place: usize| {
        function.is_some_and(|function| {
            function
                .parameter(call, place)
                .is_none_or(|one| one.is_optional || (one.passing == Passing::Position && one.of.text.is_empty()))
        })
    };
    let without_keyword = |place: usize| {
        let mut fewer = call.clone();
        fewer.keywords.remove(place);
        fewer
    };
    let last = call.args.split_last().filter(|(_, rest)| is_optional(rest.len()));
    let keywords = (0..call.keywords.len()).filter(|place| is_optional(call.args.len() + place)).map(without_keyword);
    keywords.chain(last.map(|(_, rest)| Call { args: rest.into(), ..call.clone() })).collect()
}

fn simpler_values(catalog: &Catalog, value: &Value) -> Vec<Value> {
    let mut all: Vec<Value> = match value {
        Value::Int(number) => [
            0,
            1,
            -1,
            number / 10,
            number / 2,
            number.saturating_abs(),
            number - number % 10,
            number - number.signum() * i64::from(number.unsigned_abs() < 200),
        ]
        .map(Value::Int)
        .into(),
        Value::Float(number) => {
            [0.0, 0.5, 1.0, number.get().trunc(), (number.get() * 10.0).round() / 10.0].map(Value::float).into()
        }
        Value::Text(text) => {
            let letters: Vec<char> = text.chars().collect();
            let by_tokens: Vec<String> = shorter(&tokens(text)).map(|tokens| tokens.concat()).collect();
            by_tokens.into_iter().chain(shorter(&letters).map(String::from_iter)).map(Value::Text).collect()
        }
        Value::Bytes(bytes) => shorter(bytes).map(Value::Bytes).collect(),
        Value::List(items) => shorter(items).map(Value::List).collect(),
        Value::Set(items) => shorter(items).map(Value::Set).collect(),
        Value::Map(entries) => shorter(entries).map(Value::Map).collect(),
        Value::Shared(inner) => vec![(**inner).clone()],
        Value::Made(made) => {
            let fewer_steps = shorter(&made.then).map(|then| (made.call.clone(), then));
            let fewer_arguments =
                with_fewer_arguments(catalog, &made.call).into_iter().map(|call| (call, made.then.clone()));
            fewer_steps
                .chain(fewer_arguments)
                .map(|(call, then)| Value::Made(crate::value::Made { call, then }.into()))
                .collect()
        }
        _ => Vec::new(),
    };
    for (place, child) in value.children().into_iter().enumerate().take(12) {
        all.extend(simpler_values(catalog, child).into_iter().map(|simpler| {
            let mut whole = value.clone();
            *whole.children_mut().swap_remove(place) = simpler;
            whole
        }));
    }
    all
}

fn replace(value: &mut Value, old: &Value, new: &Value) {
    if value == old {
        value.clone_from(new);
    } else {
        value.children_mut().into_iter().for_each(|child| replace(child, old, new));
    }
}

/// Smallest first.
pub(crate) fn simpler_inputs(catalog: &Catalog, input: &Input) -> Vec<Input> {
    let mut all: Vec<Input> =
        with_fewer_arguments(catalog, &input.call).into_iter().map(|call| Input { call, ..input.clone() }).collect();
    for (place, value) in input.values().enumerate() {
        all.extend(simpler_values(catalog, value).into_iter().map(|simpler| {
            let mut whole = input.clone();
            whole
                .receiver
                .iter_mut()
                .chain(whole.call.values_mut())
                .skip(place)
                .take(1)
                .for_each(|own| *own = simpler.clone());
            whole
        }));
    }
    // A value that occurs twice may have to stay equal.
    let parts: Vec<&Value> = input.values().flat_map(Value::parts).collect();
    let repeated = parts
        .iter()
        .enumerate()
        .filter(|(place, part)| parts[..*place].iter().filter(|other| other == part).count() == 1);
    for (_, part) in repeated.take(4) {
        all.extend(simpler_values(catalog, part).into_iter().take(12).map(|simpler| {
            let mut whole = input.clone();
            whole.receiver.iter_mut().chain(whole.call.values_mut()).for_each(|own| replace(own, part, &simpler));
            whole
        }));
    }
    let size = input.size();
    all.retain(|simpler| simpler.size() <= size && simpler != input);
    all.sort_by_cached_key(Input::size);
    all.dedup();
    all
}
