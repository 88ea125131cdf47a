//! What the harnesses of Python and JavaScript share. Their workers evaluate an input's code, so a witness is exactly what ran.

use std::collections::BTreeSet;

use proofbox_calls::{Catalog, Dialect, ERROR, End, Input, Outcome, Root, RunOptions, Script, Value, Witness};
use serde_json::json;

/// Loading a file runs it, so only those are loaded that lead to the change or define a class.
pub(crate) fn loading_request(catalog: &Catalog) -> String {
    let leading =
        catalog.changed().flat_map(|function| catalog.callers(function).into_keys()).map(|id| &catalog.functions[&id]);
    let paths: BTreeSet<&String> = leading
        .chain(catalog.functions.values().filter(|function| function.owner.is_some()))
        .map(|function| &function.path)
        .collect();
    let wanted = catalog
        .functions
        .values()
        .filter(|function| function.is_public && !function.is_new && paths.contains(&function.path));
    let describe = |function: &proofbox_calls::Function| {
        let is_constructor = function.role == proofbox_calls::Role::Constructor;
        json!({"id": function.id, "path": function.path, "owner": function.owner, "name": function.name, "is_constructor": is_constructor})
    };
    json!({"load": wanted.map(describe).collect::<Vec<_>>(), "collector": catalog.collector}).to_string()
}

pub(crate) fn request(dialect: &dyn Dialect, catalog: &Catalog, input: &Input, options: RunOptions) -> String {
    let Script { imports, setup, call, watched } = Script::of(dialect, catalog, input, &|_| true);
    let imports: BTreeSet<_> =
        imports.iter().filter(|name| !name.module.is_empty()).map(|name| (&name.module, name.first())).collect();
    let (setup, seconds) = (setup.join("\n"), if options.is_patient { 2.0 } else { 0.25 });
    json!({"imports": imports, "setup": setup, "call": call, "watched": watched, "seed": options.seed, "seconds": seconds}).to_string()
}

/// Makes the order of a returned map count, if the change is about sorting.
pub(crate) fn interpret(catalog: &Catalog, outcome: &mut Outcome) {
    let sorts =
        ["sort", "sorted", "toSorted", "reverse", "reversed"].iter().any(|word| catalog.hints.words.contains(*word));
    if let End::Returned(result) = &mut outcome.end
        && let (Value::Map(entries), true) = (&*result, sorts)
    {
        let keys = Value::List(entries.iter().map(|(key, _)| key.clone()).collect());
        *result = Value::Object("map".into(), vec![("dict()".into(), result.clone()), ("keys()".into(), keys)]);
    }
}

/// The script of a witness's test, and the variable that it asserts on, if it is not the result.
pub(crate) fn test_script(dialect: &dyn Dialect, catalog: &Catalog, witness: &Witness) -> (Script, Option<String>) {
    let script = Script::of(dialect, catalog, &witness.input, &|key| witness.place.root == Root::Variable(key.into()));
    let error = (witness.place.root == Root::Variable(ERROR.into())).then(|| ERROR.into());
    let variable = script.watched.first().map(|(_, variable)| variable.clone()).or(error);
    (script, variable)
}

/// A name for the witness's test and its file, in lower case with underscores.
pub(crate) fn test_name(witness: &Witness) -> String {
    let words = witness
        .input
        .call
        .name
        .name
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    words.chain(["behaviour"]).collect::<Vec<_>>().join("_").to_lowercase()
}
