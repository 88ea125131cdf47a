//! Calls of a library's public functions, through a test program that is added to its package.

mod code;
mod locations;
mod program;

use proofbox_calls::{Catalog, Dialect, End, Input, Outcome, RunOptions, Step, Value, Witness, literal};
use proofbox_report::Files;
use proofbox_syntax::pattern;

use crate::compiled_calls::{self, WORKER};
use crate::traits::call_harness::{CallHarness, TestContext, TestFile, WorkerSource};

/// How many characters of a value the worker gives.
const MAX_PRINTED: usize = 20_000;

pub(super) struct RustCalls;

/// A worker cuts long texts. What is left of a struct's says nothing, since it may differ in private fields alone.
fn unparsed(debug: &str) -> Value {
    match pattern!(r"^([A-Z]\w*) \{ ").captures(debug).filter(|_| debug.chars().count() >= MAX_PRINTED) {
        Some(found) => Value::Object(found[1].into(), vec![("_rest".into(), Value::Opaque("a long value".into()))]),
        None => Value::Code(debug.into()),
    }
}

/// A worker gives the texts of `Debug` and `Display` as a pair, with `null` for a trait that the type lacks.
fn read_value(catalog: &Catalog, pair: &mut Value) {
    let (debug, display) = match &pair.children()[..] {
        [Value::Text(debug), display] => {
            (literal::parse_debug(debug).unwrap_or_else(|| unparsed(debug)), (*display).clone())
        }
        [_, display @ Value::Text(_)] => (Value::Object("value".into(), Vec::new()), (*display).clone()),
        _ => (Value::Opaque("a value that cannot be printed".into()), Value::Null),
    };
    *pair = debug;
    pair.hide_fields(&|name| !name.starts_with(char::is_numeric) && !catalog.public_fields.contains(name));
    if let (Value::Object(_, fields), Value::Text(_)) = (pair, &display) {
        fields.insert(0, ("to_string()".into(), display));
    }
}

impl CallHarness for RustCalls {
    fn dialect(&self) -> &dyn Dialect {
        &code::RustDialect
    }

    fn is_compiled(&self) -> bool {
        true
    }

    fn prepare(&self, files: &dyn Files, _dir: &str, catalog: &mut Catalog) {
        locations::locate(files, catalog);
    }

    fn source(&self, files: &dyn Files, dir: &str, catalog: &Catalog) -> Option<WorkerSource> {
        program::source(files, dir, catalog)
    }

    /// Each call has a thread, and Rust maps a second stack for each thread unless these signals are ignored. A fault
    /// still ends the process, and any program that a call starts.
    fn command(&self) -> String {
        format!("sh -c \"trap '' SEGV BUS; exec {WORKER}\"")
    }

    fn request(&self, _catalog: &Catalog, input: &Input, options: RunOptions) -> String {
        compiled_calls::request(input, options)
    }

    fn interpret(&self, catalog: &Catalog, outcome: &mut Outcome) {
        let result = if let End::Returned(result) = &mut outcome.end { Some((&String::new(), result)) } else { None };
        for (name, value) in result.into_iter().chain(&mut outcome.variables) {
            if let [Value::Text(debug), _] = value.children()[..] {
                outcome.printed.insert(name.clone(), debug.clone());
            }
            read_value(catalog, value);
        }
    }

    fn hides_effects(&self, source: &str) -> bool {
        pattern!(r"\b(fs|process|net|env|io|libc|tokio|File|Command|OnceLock|Mutex|Atomic\w+)\b::|\bunsafe\b|\bDebug for\b|\bstatic\s+(mut\s+)?[A-Z]").is_match(source)
    }

    fn place(&self, root: &str, witness: &Witness) -> String {
        witness.place.steps.iter().fold(root.into(), |text, step| match step {
            Step::Index(place) => format!("{text}[{place}]"),
            Step::Key(key) => format!("{text}[{}]", self.dialect().literal(key, &Default::default(), Vec::new())),
            Step::Field(name) => format!("{text}.{name}"),
        })
    }

    fn test(&self, project: &TestContext<'_>, witness: &Witness) -> TestFile {
        code::test(project, witness)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_struct_that_was_cut_off_shows_no_private_field() {
        let read = |debug: String| {
            let mut pair = Value::Tuple(vec![Value::Text(debug.chars().take(MAX_PRINTED).collect()), Value::Null]);
            read_value(&Catalog::default(), &mut pair);
            pair
        };
        let paths = |letter: &str| read(format!("Paths {{ todo: \"{}\" }}", letter.repeat(MAX_PRINTED)));
        assert_eq!(paths("a"), paths("b"));
        let text = |letter: &str| read(format!("\"{}\"", letter.repeat(MAX_PRINTED)));
        assert_ne!(text("a"), text("b"));
    }
}
