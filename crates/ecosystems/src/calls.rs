//! The harness that compares a file's calls, and how a witness reads.

use proofbox_calls::{Catalog, ERROR, End, Outcome, Root, Script, Type, Value, Witness};
use proofbox_report::text::one_line;

pub use crate::compiled_calls::WORKER;
use crate::registry::ECOSYSTEMS;
pub use crate::traits::call_harness::{BEGIN, CallHarness, REPLY, TestContext, TestFile, WorkerSource};

const MAX_SHOWN_CHARS: usize = 200;

/// The name of the file's ecosystem, and its harness.
pub fn harness_for(path: &str) -> Option<(&'static str, &'static dyn CallHarness)> {
    let ecosystem = ECOSYSTEMS.iter().find(|one| one.language().is_some_and(|language| language.owns(path)))?;
    Some((ecosystem.name(), ecosystem.call_harness()?))
}

fn shown(harness: &dyn CallHarness, value: &Value) -> String {
    let all = |values: Vec<&Value>| values.into_iter().map(|value| shown(harness, value)).collect::<Vec<_>>();
    match value {
        Value::Opaque(kind) => format!("<{kind}>"),
        Value::Made(made) => harness.dialect().call(
            None,
            &made.call,
            proofbox_calls::Role::Constructor,
            all(made.call.values().collect()),
        ),
        Value::Object(class, fields) => {
            let public = fields.iter().filter(|(name, _)| !name.starts_with('_'));
            let field =
                |(name, value): &(String, Value)| match name.starts_with(char::is_alphabetic) && !name.ends_with(')') {
                    true => format!("{name}: {}", shown(harness, value)),
                    false => shown(harness, value),
                };
            format!("{class}({})", public.map(field).collect::<Vec<_>>().join(", ")).replace("()", "")
        }
        _ => harness.dialect().literal(value, &Type::default(), all(value.children())),
    }
}

fn side(harness: &dyn CallHarness, witness: &Witness, outcome: &Outcome) -> String {
    let through =
        |text: String| {
            outcome.through.iter().rev().fold(text, |text, step| {
                format!("{} of {text}", if step == "await" { "a promise" } else { "an iterator" })
            })
        };
    match &outcome.end {
        End::Raised(_) if matches!(witness.place.root, Root::Variable(_)) => {
            outcome.at(&witness.place).map_or("absent".into(), |value| shown(harness, value))
        }
        End::Raised(exception) if exception.message.is_empty() => format!("an error, {}", exception.class()),
        End::Raised(exception) => format!("an error, {}: {}", exception.class(), exception.message),
        End::Effect(what) => format!("an attempt at {what}"),
        End::Overflowed => "an overflow".into(),
        End::Hung => "no end".into(),
        End::Crashed | End::Unfit => "a crash".into(),
        End::Returned(_) if witness.place.root == Root::Output => shown(harness, &Value::text(&outcome.output)),
        End::Returned(_) => {
            let text = outcome.at(&witness.place).map_or("absent".into(), |value| shown(harness, value));
            if witness.base.through == witness.change.through { text } else { through(text) }
        }
    }
}

/// The call, and what the base and the change made of it.
pub fn in_words(harness: &dyn CallHarness, catalog: &Catalog, witness: &Witness) -> [String; 3] {
    let watched = if let Root::Variable(key) = &witness.place.root { key.as_str() } else { "" };
    let Script { mut setup, call, watched: variables, .. } =
        Script::of(harness.dialect(), catalog, &witness.input, &|key| key == watched);
    match (&witness.place.root, variables.first()) {
        (Root::Output, _) => setup.push(format!("the output of {call}")),
        _ if watched == ERROR => setup.push(format!("{call} fails, with {}", harness.place(ERROR, witness))),
        (_, Some((_, variable))) => setup.extend([call, harness.place(variable, witness)]),
        _ if witness.place.steps.is_empty() => setup.push(call),
        _ => setup.push(harness.place(&call, witness)),
    }
    let call = setup.iter().map(|line| line.trim_end_matches(';')).collect::<Vec<_>>().join("; ");
    let [mut was, mut now] = [&witness.base, &witness.change].map(|outcome| side(harness, witness, outcome));
    // Long texts are shown from just before the place where they part.
    let common = was.chars().zip(now.chars()).take_while(|(one, other)| one == other).count();
    for text in [&mut was, &mut now] {
        let skipped = if common > MAX_SHOWN_CHARS / 2 { common - 30 } else { 0 };
        let rest: String = text.chars().skip(skipped).take(MAX_SHOWN_CHARS).collect();
        *text = format!(
            "{}{}{}",
            if skipped > 0 { "…" } else { "" },
            one_line(&rest),
            if text.ends_with(&rest) { "" } else { "…" }
        );
    }
    now += if was == now { " (of another type)" } else { "" };
    [call, was, now]
}
