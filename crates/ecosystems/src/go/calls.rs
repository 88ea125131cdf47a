//! Calls of a module's exported functions, through a program that is added to it. A name's module is its import path.

use std::collections::BTreeSet;

use proofbox_calls::{
    Call, Catalog, Dialect, End, Function, Input, Location, Name, Role, Root, RunOptions, Step, Type, Value, Witness,
};
use proofbox_report::Files;
use proofbox_syntax::path::{below, join, split};
use proofbox_syntax::pattern;

use crate::compiled_calls::{self, WORKER, read_tests};
use crate::mounts::WORK;
use crate::scripted_calls::{test_name, test_script};
use crate::shell::quote;
use crate::traits::call_harness::{CallHarness, TestContext, TestFile, WorkerSource};

pub(super) struct GoCalls;

fn can_fail(function: &Function) -> bool {
    function.result.ends_with("error")
}

fn result_count(function: &Function) -> usize {
    function.result.split(", ").filter(|of| !of.is_empty()).count()
}

impl Dialect for GoCalls {
    fn literal(&self, value: &Value, of: &Type, items: Vec<String>) -> String {
        match value {
            Value::Bool(answer) => answer.to_string(),
            Value::Int(number) => number.to_string(),
            Value::Float(number) => format!("{:?}", number.get()),
            Value::Text(text) => serde_json::Value::from(&**text).to_string(),
            Value::Bytes(bytes) => format!("[]byte(\"{}\")", bytes.escape_ascii().to_string().replace("\\'", "'")),
            Value::List(_) => format!("{}{{{}}}", of.text, items.join(", ")),
            Value::Map(_) => {
                format!("{}{{{}}}", of.text, items.chunks(2).map(|pair| pair.join(": ")).collect::<Vec<_>>().join(", "))
            }
            Value::Tuple(_) => items.join(", "),
            Value::Code(code) => code.clone(),
            _ => "nil".into(),
        }
    }

    fn call(&self, receiver: Option<&str>, call: &Call, _role: Role, arguments: Vec<String>) -> String {
        let callee = receiver.map_or(call.name.name.clone(), |receiver| format!("{receiver}.{}", call.name.last()));
        format!("{callee}({})", arguments.join(", "))
    }

    fn declare(&self, variable: &str, value: &str, made_by: Option<&Function>) -> String {
        format!("{variable}{} := {value}", ", _".repeat(made_by.map_or(1, result_count).max(1) - 1))
    }

    fn names_objects(&self) -> bool {
        true
    }
}

/// The package's name and its import path. `None` for a program.
fn package_of(files: &dyn Files, dir: &str, path: &str) -> Option<(String, String)> {
    let module = pattern!(r#"(?m)^module\s+"?([^\s"]+)"#).captures(&files.text(&join(dir, "go.mod"))?)?[1].to_owned();
    let name = pattern!(r"(?m)^package (\w+)").captures(&files.text(path)?)?[1].to_owned();
    (name != "main").then_some((name, join(&module, split(below(dir, path)?).0).trim_end_matches('/').into()))
}

impl CallHarness for GoCalls {
    fn dialect(&self) -> &dyn Dialect {
        self
    }

    fn is_compiled(&self) -> bool {
        true
    }

    fn prepare(&self, files: &dyn Files, dir: &str, catalog: &mut Catalog) {
        for function in catalog.functions.values_mut().filter(|function| function.is_public) {
            function.location = package_of(files, dir, &function.path).map(|(package, module)| {
                let is_internal = module.split('/').any(|part| part == "internal");
                Location { name: Name { module, name: format!("{package}.{}", function.full_name()) }, is_internal }
            });
        }
        let folders: BTreeSet<String> =
            catalog.functions.values().map(|function| split(&function.path).0.into()).collect();
        let sources: String = catalog
            .functions
            .values()
            .map(|function| &function.path)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter_map(|path| files.text(path))
            .collect();
        let declared = pattern!(r"(?m)^type (\w+) (u?int\d*|string|bool|float\d+)\b")
            .captures_iter(&sources)
            .map(|found| found.extract::<2>().1);
        // An untyped constant fits a type that only gives a basic one another name.
        for [name, basic] in declared.chain([["time.Duration", "int64"]]) {
            let parameters = catalog.functions.values_mut().flat_map(|function| &mut function.parameters);
            parameters
                .filter(|parameter| parameter.of.text == name)
                .for_each(|parameter| parameter.of.shape = Type::parse(basic).shape);
        }
        let paths = files
            .paths()
            .into_iter()
            .filter(|path| path.ends_with("_test.go") && folders.contains(split(path).0))
            .collect();
        read_tests(files, paths, |_, _| 0, catalog);
    }

    fn source(&self, _files: &dyn Files, _dir: &str, catalog: &Catalog) -> Option<WorkerSource> {
        let modules: BTreeSet<&String> =
            catalog.callable().filter_map(|function| Some(&function.location.as_ref()?.name.module)).collect();
        let entry = |function: &Function| {
            let package = modules.iter().position(|module| **module == function.call().name.module)?;
            let value = if function.has_receiver() {
                format!("{:?}", function.name)
            } else {
                format!("p{package}.{}", function.name)
            };
            Some(format!("\t{}: {value}, // optional\n", function.id))
        };
        let entries: String = catalog.callable().filter_map(entry).collect();
        let import = |(place, module): (usize, &&String)| {
            entries.contains(&format!(" p{place}.")).then(|| format!("import p{place} {module:?} // optional\n"))
        };
        let imports: String = modules.iter().enumerate().filter_map(import).collect();
        let text = format!(
            "package main\n\n{imports}{}\nvar functions = map[int]interface{{}}{{\n{entries}}}\n",
            include_str!("worker.go.in")
        );
        // Below the changed package, so that it may import what that may.
        let folder =
            quote(&join(WORK, &join(split(&catalog.changed().next()?.path).0, "proofbox_worker"))).into_owned();
        let build = format!(
            "mkdir -p {folder} && cd {folder} && cat >proofbox_calls.go && go build -buildvcs=false -gcflags=-e -ldflags='-s -w' -o {WORKER} ."
        );
        (!imports.is_empty()).then_some(WorkerSource { text, build })
    }

    fn command(&self) -> String {
        format!("env PROOFBOX_CALL=0 {WORKER}")
    }

    fn request(&self, _catalog: &Catalog, input: &Input, options: RunOptions) -> String {
        compiled_calls::request(input, options)
    }

    fn hides_effects(&self, source: &str) -> bool {
        pattern!(r#""(os|os/\w+|io/ioutil|net|net/http|syscall|unsafe|database/sql|sync|sync/atomic)""#)
            .is_match(source)
    }

    fn place(&self, root: &str, witness: &Witness) -> String {
        witness.place.steps.iter().fold(root.into(), |text, step| match step {
            Step::Index(place) => format!("{text}[{place}]"),
            Step::Key(key) => format!("{text}[{}]", self.literal(key, &Type::default(), Vec::new())),
            Step::Field(name) => format!("{text}.{name}"),
        })
    }

    fn test(&self, project: &TestContext<'_>, witness: &Witness) -> TestFile {
        let (script, variable) = test_script(self, project.catalog, witness);
        let (outcome, call, mut lines) = (witness.asserted(), script.call, script.setup);
        let function = project.catalog.of_call(&witness.input.call).cloned().unwrap_or_default();
        let values = result_count(&function) - usize::from(can_fail(&function));
        let assigned = |names: Vec<String>, error: &str| {
            format!(
                "{} := {call}",
                names.into_iter().chain(can_fail(&function).then(|| error.into())).collect::<Vec<_>>().join(", ")
            )
        };
        let expect = |actual: String, expected: &str| {
            format!(
                "if got := fmt.Sprint({actual}); got != {} {{\n\tt.Errorf(\"got %s\", got)\n}}",
                serde_json::Value::from(expected)
            )
        };
        let key = if let Root::Variable(key) = &witness.place.root { key.as_str() } else { "" };
        let printed = outcome.printed.get(key).map_or("", String::as_str);
        match (&outcome.end, variable) {
            (End::Raised(_), Some(_)) => {
                let wraps = outcome.at(&witness.place) == Some(&Value::Bool(true));
                lines.extend([
                    assigned(vec!["_".into(); values], "err"),
                    expect("errors.Unwrap(err) != nil".into(), &wraps.to_string()),
                ]);
            }
            (End::Raised(exception), _) if exception.class() == "panic" => {
                lines.extend([
                    "defer func() {\n\tif recover() == nil {\n\t\tt.Error(\"no panic\")\n\t}\n}()".into(),
                    call.clone(),
                ]);
            }
            (End::Raised(exception), _) => {
                lines.extend([assigned(vec!["_".into(); values], "err"), expect("err".into(), &exception.message)])
            }
            (_, Some(variable)) => lines.extend([call.clone(), expect(variable, printed)]),
            _ if values == 0 && can_fail(&function) => lines.push(expect(call.clone(), "<nil>")),
            _ if values == 0 => lines.push(call.clone()),
            _ => {
                let names: Vec<String> = (1..=values).map(|place| format!("result{place}")).collect();
                lines.extend([assigned(names.clone(), "_"), expect(names.join(", "), printed)]);
            }
        }
        let (name, body, called) =
            (test_name(witness), lines.join("\n").replace('\n', "\n\t"), &witness.input.call.name);
        let own: BTreeSet<&str> = script.imports.iter().map(|name| name.module.as_str()).collect();
        let all = ["errors", "fmt"]
            .into_iter()
            .filter(|module| body.contains(&format!("{module}.")))
            .chain(["testing"])
            .chain(own);
        let imports: String = all.map(|module| format!("\t{module:?}\n")).collect();
        let title = function.full_name().replace('.', "");
        let text = format!(
            "package {}_test\n\nimport (\n{imports})\n\nfunc Test{title}Behaviour(t *testing.T) {{\n\t{body}\n}}\n",
            called.first()
        );
        TestFile { path: join(split(&function.path).0, &format!("{name}_test.go")), text }
    }
}
