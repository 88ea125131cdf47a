//! What the harnesses of Rust and Go share. Their workers are built for the project's functions, and read an input as words.

use std::fmt::Write;

use proofbox_calls::{Call, Catalog, Input, RunOptions, Value};
use proofbox_report::Files;
use proofbox_syntax::literals;

const MAX_TEST_BYTES: usize = 400 << 10;

/// Where a sandbox keeps the built worker.
pub const WORKER: &str = "/tmp/proofbox_calls";

/// The seed, and then the call: its function's id, the number of its values, and those. The receiver is the first.
pub(crate) fn request(input: &Input, options: RunOptions) -> String {
    let mut words = options.seed.to_string();
    write_call(&mut words, &input.call, input.receiver.as_ref());
    words
}

fn write_call(words: &mut String, call: &Call, receiver: Option<&Value>) {
    let _ = write!(words, " {} {}", call.function.unwrap_or_default(), call.args.len());
    receiver.into_iter().chain(&call.args).for_each(|value| write_value(words, value));
}

/// A text is `x` and its bytes in hex. A container is its length and its items. An object is `new`, its constructor's
/// call, and the number and the calls of its methods.
fn write_value(words: &mut String, value: &Value) {
    let hex = |bytes: &[u8]| bytes.iter().fold("x".to_owned(), |hex, byte| hex + &format!("{byte:02x}"));
    let word = match value {
        Value::Bool(answer) => answer.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => format!("{:?}", number.get()),
        Value::Text(text) => hex(text.as_bytes()),
        Value::Bytes(bytes) => hex(bytes),
        Value::List(items) | Value::Tuple(items) | Value::Set(items) => items.len().to_string(),
        Value::Map(entries) => entries.len().to_string(),
        Value::Code(number) if number.bytes().all(|digit| digit.is_ascii_digit()) => number.clone(),
        Value::Made(made) => {
            *words += " new";
            write_call(words, &made.call, None);
            let _ = write!(words, " {}", made.then.len());
            return made.then.iter().for_each(|step| write_call(words, step, None));
        }
        _ => "nil".into(),
    };
    let _ = write!(words, " {word}");
    value.children().into_iter().for_each(|child| write_value(words, child));
}

/// Takes examples and literals from the files that hold tests, those first that name a changed function.
pub(crate) fn read_tests(
    files: &dyn Files,
    paths: Vec<&str>,
    test_part: fn(&str, &str) -> usize,
    catalog: &mut Catalog,
) {
    let read = |path| files.text(path).map(|mut text| (path, text.split_off(test_part(path, &text))));
    let mut tests: Vec<(&str, String)> = paths.into_iter().take(300).filter_map(read).collect();
    let entries: Vec<_> = catalog
        .changed()
        .flat_map(|function| catalog.callers(function).into_keys())
        .map(|id| catalog.functions[&id].name.clone())
        .collect();
    let is_near = |text: &str| entries.iter().any(|name| text.contains(&format!("{name}(")));
    tests.sort_by_cached_key(|(_, text)| !is_near(text));
    for (path, text) in tests.iter().filter(|(_, text)| !text.is_empty()) {
        if catalog.hints.test_code.len() + text.len() < MAX_TEST_BYTES
            && (is_near(text) || catalog.hints.test_literals.len() < 300)
        {
            catalog.hints.test_literals.extend(literals::in_file(path, text));
            catalog.hints.test_code += text;
        }
    }
}
