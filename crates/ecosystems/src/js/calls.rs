//! JavaScript's calls and tests as code. A name's module is its file, `#`, and the key of its export.

use std::collections::BTreeSet;

use proofbox_calls::{
    Assertion, Call, Catalog, Dialect, End, Function, Input, Name, Outcome, Role, Root, RunOptions, Script, Step, Type,
    Value, Witness,
};
use proofbox_report::Files;
use proofbox_syntax::path::{join, split};
use proofbox_syntax::pattern;

use crate::mounts::TOOLS;
use crate::scripted_calls;
use crate::traits::call_harness::{CallHarness, TestContext, TestFile};

pub(super) struct NodeCalls;

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn is_name(text: &str) -> bool {
    pattern!(r"^[A-Za-z_$][\w$]*$").is_match(text)
}

impl Dialect for NodeCalls {
    fn literal(&self, value: &Value, _of: &Type, items: Vec<String>) -> String {
        match value {
            Value::Null => "null".into(),
            Value::Bool(answer) => answer.to_string(),
            Value::Int(number) => number.to_string(),
            Value::Float(number) => format!("{:?}", number.get()).trim_end_matches(".0").replace("inf", "Infinity"),
            Value::Text(text) => quoted(text),
            Value::Bytes(bytes) => format!("Buffer.from({bytes:?})"),
            Value::List(_) | Value::Tuple(_) => format!("[{}]", items.join(", ")),
            Value::Set(_) => format!("new Set([{}])", items.join(", ")),
            Value::Map(entries) if entries.is_empty() => "{}".into(),
            Value::Map(entries) => {
                let entry = |((key, _), pair): (&(Value, Value), &[String])| match key {
                    // A plain `__proto__` would set the prototype.
                    Value::Text(key) if is_name(key) && key != "__proto__" => format!("{key}: {}", pair[1]),
                    Value::Text(key) if key != "__proto__" => pair.join(": "),
                    _ => format!("[{}]: {}", pair[0], pair[1]),
                };
                format!("{{ {} }}", entries.iter().zip(items.chunks(2)).map(entry).collect::<Vec<_>>().join(", "))
            }
            Value::Name(name) => name.name.clone(),
            Value::Code(code) => code.clone(),
            _ => "undefined".into(),
        }
    }

    fn call(&self, receiver: Option<&str>, call: &Call, role: Role, arguments: Vec<String>) -> String {
        match (receiver, role) {
            (Some(receiver), Role::Getter) => format!("{receiver}.{}", call.name.last()),
            (Some(receiver), _) => format!("{receiver}.{}({})", call.name.last(), arguments.join(", ")),
            (None, Role::Constructor) => format!("new {}({})", call.name.name, arguments.join(", ")),
            (None, _) => format!("{}({})", call.name.name, arguments.join(", ")),
        }
    }

    fn declare(&self, variable: &str, value: &str, _made_by: Option<&Function>) -> String {
        format!("const {variable} = {value};")
    }

    fn discard(&self, expression: &str) -> String {
        format!("{expression};")
    }
}

fn converted(text: String, conversion: &str) -> String {
    match conversion {
        "await" => format!("(await {text})"),
        "list()" => format!("[...{text}]"),
        "dict()" => text,
        "keys()" => format!("Object.keys({text})"),
        "first()" => format!("((all) => Array.from({{ length: 50 }}, () => all.next().value))({text})"),
        "async list()" => format!(
            "(await (async (all) => {{ for await (const item of {text}) all.push(item); return all.slice(0, 50); }})([]))"
        ),
        method => format!("{text}.{method}"),
    }
}

fn key_of(step: &Step) -> String {
    match step {
        Step::Index(place) => place.to_string(),
        Step::Key(key) => NodeCalls.literal(key, &Type::default(), Vec::new()),
        Step::Field(name) => quoted(name),
    }
}

fn at_steps(root: String, steps: &[Step]) -> String {
    steps.iter().fold(root, |text, step| match step {
        Step::Field(name) if name.ends_with("()") => converted(text, name),
        Step::Field(name) | Step::Key(Value::Text(name)) if is_name(name) => format!("{text}.{name}"),
        step => format!("{text}[{}]", key_of(step)),
    })
}

/// How the project's tests are written, as far as one of them shows.
struct Style<'a> {
    runner: &'a str,
    folder: &'a str,
    /// Such as `.test.ts`.
    ending: &'a str,
    uses_import: bool,
    /// Imports name a file's extension, as that of the compiled file.
    names_extensions: bool,
}

impl<'a> Style<'a> {
    fn of(project: &TestContext<'a>) -> Self {
        let (runner, file) = project.example.unwrap_or(("node", ""));
        let (text, (folder, name)) = (project.files.text(file).unwrap_or_default(), split(file));
        let ending = pattern!(r"([.-](test|spec))?\.\w+$").find(name).map_or(".test.js", |found| found.as_str());
        let uses_import = pattern!(r"(?m)^import\b").is_match(&text) || runner == "vitest";
        let names_extensions = pattern!(r#"['"]\.\.?/[^'"]*\.[cm]?[jt]s['"]"#).is_match(&text)
            || (uses_import && ["node", "ava"].contains(&runner));
        Self {
            runner,
            folder: if file.is_empty() { project.dir } else { folder },
            ending,
            uses_import,
            names_extensions,
        }
    }

    /// `key` is empty for the module itself.
    fn import(&self, alias: &str, key: &str, module: &str) -> String {
        let named = |separator: &str| {
            if key == alias { format!("{{ {alias} }}") } else { format!("{{ {key}{separator}{alias} }}") }
        };
        match (self.uses_import, key) {
            (true, "" | "default") => format!("import {alias} from {};\n", quoted(module)),
            (true, _) => format!("import {} from {};\n", named(" as "), quoted(module)),
            (false, "") => format!("const {alias} = require({});\n", quoted(module)),
            (false, _) => format!("const {} = require({});\n", named(": "), quoted(module)),
        }
    }

    fn import_own(&self, name: &Name) -> Option<String> {
        let (file, key) = name.module.rsplit_once('#')?;
        let from: Vec<&str> = self.folder.split('/').filter(|part| !part.is_empty()).collect();
        let common = from.iter().zip(split(file).0.split('/')).take_while(|(one, other)| *one == other).count();
        let up = if common == from.len() { "./".into() } else { "../".repeat(from.len() - common) };
        let path = up + &file.split('/').skip(common).collect::<Vec<_>>().join("/");
        let extension = if self.names_extensions { ".${1}js" } else { "" };
        Some(
            self.import(
                name.first(),
                key,
                &pattern!(r"\.([cm]?)[jt]sx?$")
                    .replace(&path, if path.contains(".cj") || path.contains(".mj") { "$0" } else { extension }),
            ),
        )
    }
}

impl CallHarness for NodeCalls {
    fn dialect(&self) -> &dyn Dialect {
        self
    }

    fn prepare(&self, files: &dyn Files, _dir: &str, catalog: &mut Catalog) {
        let paths: BTreeSet<&String> = catalog.functions.values().map(|function| &function.path).collect();
        let sources: String = paths.into_iter().filter_map(|path| files.text(path)).collect();
        let declared =
            pattern!(r"\b(?:private|protected)\s+(?:readonly\s+|get\s+)?(\w+)\s*[?!:=;(]").captures_iter(&sources);
        catalog.private_fields.extend(declared.map(|found| found[1].to_owned()));
    }

    fn command(&self) -> String {
        format!("node --no-warnings --max-old-space-size=512 {TOOLS}/node_modules/proofbox/worker.cjs")
    }

    fn loading_request(&self, catalog: &Catalog) -> Option<String> {
        Some(scripted_calls::loading_request(catalog))
    }

    fn request(&self, catalog: &Catalog, input: &Input, options: RunOptions) -> String {
        scripted_calls::request(self, catalog, input, options)
    }

    fn interpret(&self, catalog: &Catalog, outcome: &mut Outcome) {
        let result = if let End::Returned(result) = &mut outcome.end { Some(result) } else { None };
        for value in result.into_iter().chain(outcome.variables.values_mut()) {
            value.hide_fields(&|name| catalog.private_fields.contains(name));
        }
        scripted_calls::interpret(catalog, outcome);
    }

    fn place(&self, root: &str, witness: &Witness) -> String {
        let through = witness.change.through.iter().filter(|_| !matches!(witness.place.root, Root::Variable(_)));
        at_steps(through.fold(root.into(), |text, step| converted(text, step)), &witness.place.steps)
    }

    fn test(&self, project: &TestContext<'_>, witness: &Witness) -> TestFile {
        let ((mut script, variable), style) =
            (scripted_calls::test_script(self, project.catalog, witness), Style::of(project));
        let call = witness.asserted().through.iter().fold(script.call, |text, step| converted(text, step));
        let (mut lines, steps) = (script.setup, &witness.place.steps);
        let caught = format!("const error = await (async () => void {call})().catch((caught) => caught);");
        lines.extend(
            variable
                .is_some()
                .then(|| if witness.asserted().result().is_some() { format!("{call};") } else { caught.clone() }),
        );
        let root = variable.unwrap_or(call.clone());
        let place = at_steps(root.clone(), steps);
        let equal = |actual: &str, expected: &str| match style.runner {
            "jest" | "vitest" => format!("expect({actual}).toEqual({expected});"),
            "ava" | "tape" => format!("t.deepEqual({actual}, {expected});"),
            _ => format!("assert.deepStrictEqual({actual}, {expected});"),
        };
        lines.push(match (witness.assertion(), steps.split_last()) {
            // A copy, because an object without a prototype would not equal the literal.
            (Assertion::Equals(expected), _) => {
                let has_map = expected.parts().iter().any(|part| matches!(part, Value::Map(_))) && !["jest", "vitest"].contains(&style.runner);
                let actual = if has_map { format!("structuredClone({place})") } else { place };
                equal(&actual, &Script::expression(self, project.catalog, expected, &mut script.imports))
            }
            (Assertion::HasType(Value::Object(class, _)), _) => equal(&format!("{place}.constructor.name"), &quoted(class)),
            (Assertion::HasType(Value::Float(_)), _) => equal(&place, "NaN"),
            (Assertion::HasType(Value::List(_)), _) => equal(&format!("Array.isArray({place})"), "true"),
            (Assertion::HasType(Value::Opaque(kind)), _) if kind == "function" => equal(&format!("typeof {place}"), "\"function\""),
            (Assertion::HasType(_), _) => equal(&format!("{place} instanceof Object"), "true"),
            (Assertion::HasLength(length), _) => equal(&format!("{place}.length"), &length.to_string()),
            (Assertion::IsAbsent, Some((last, outer))) => equal(&format!("Object.hasOwn({}, {})", at_steps(root, outer), key_of(last)), "false"),
            (Assertion::IsAbsent, None) => format!("{call};"),
            (Assertion::Prints(text), _) => format!(
                "const [printed, original] = [[], {{ ...console }}];\n\
                 console.log = console.info = console.warn = console.error = (...values) => printed.push(`${{values.join(\" \")}}\\n`);\n\
                 try {{\n  {call};\n}} finally {{\n  Object.assign(console, original);\n}}\n{}",
                equal("printed.join(\"\")", &quoted(text))
            ),
            (Assertion::Raises(exception), _) => {
                let words = matches!(witness.base.end, End::Raised(_)).then(|| format!("\n{}", equal("error.message", &quoted(&exception.message))));
                format!("{caught}\n{}{}", equal("error?.constructor.name", &quoted(exception.class())), words.unwrap_or_default())
            }
        });
        let (runner_imports, opening, closing): (&[[&str; 3]], _, _) = match style.runner {
            "jest" => (&[], "test", ""),
            "vitest" => (&[["expect", "expect", "vitest"], ["test", "test", "vitest"]], "test", ""),
            "mocha" => (&[["assert", "", "node:assert"]], "it", ""),
            "ava" => (&[["test", "", "ava"]], "test", ""),
            "tape" => (&[["test", "", "tape"]], "test", "\nt.end();"),
            _ => (&[["assert", "", "node:assert"], ["test", "test", "node:test"]], "test", ""),
        };
        let own: BTreeSet<String> = script.imports.iter().filter_map(|name| style.import_own(name)).collect();
        let imports: String =
            runner_imports.iter().map(|[alias, key, module]| style.import(alias, key, module)).chain(own).collect();
        let (name, body) = (scripted_calls::test_name(witness), lines.join("\n") + closing);
        let head = format!(
            "{}({})",
            if body.contains("await ") { "async " } else { "" },
            if ["ava", "tape"].contains(&style.runner) { "t" } else { "" }
        );
        let text = format!(
            "{imports}\n{opening}({}, {head} => {{\n  {}\n}});\n",
            quoted(&name.replace('_', " ")),
            body.replace('\n', "\n  ")
        );
        TestFile { path: join(style.folder, &(name.replace('_', "-") + style.ending)), text }
    }
}
