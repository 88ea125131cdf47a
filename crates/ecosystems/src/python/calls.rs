//! Python's calls and tests as code.

use std::collections::BTreeSet;

use proofbox_calls::{
    Assertion, Call, Catalog, Dialect, Function, Input, Outcome, Role, RunOptions, Step, Type, Value, Witness,
};
use proofbox_syntax::path::{join, split};

use crate::mounts::TOOLS;
use crate::scripted_calls;
use crate::traits::call_harness::{CallHarness, TestContext, TestFile};

pub(super) struct PythonCalls;

/// Methods that people write as operators. `{}` is the receiver, and then each argument.
const OPERATORS: [(&str, &str); 14] = [
    ("__str__", "str({})"),
    ("__repr__", "repr({})"),
    ("__len__", "len({})"),
    ("__iter__", "iter({})"),
    ("__bool__", "bool({})"),
    ("__getitem__", "{}[{}]"),
    ("__eq__", "({} == {})"),
    ("__ne__", "({} != {})"),
    ("__lt__", "({} < {})"),
    ("__le__", "({} <= {})"),
    ("__gt__", "({} > {})"),
    ("__ge__", "({} >= {})"),
    ("__add__", "({} + {})"),
    ("__sub__", "({} - {})"),
];

impl Dialect for PythonCalls {
    fn literal(&self, value: &Value, _of: &Type, items: Vec<String>) -> String {
        match value {
            Value::Bool(true) => "True".into(),
            Value::Bool(false) => "False".into(),
            Value::Int(number) => number.to_string(),
            Value::Float(number) if number.get().is_finite() => format!("{:?}", number.get()),
            Value::Float(number) => format!("float(\"{}\")", number.get()),
            Value::Text(text) => serde_json::Value::from(&**text).to_string(),
            Value::Bytes(bytes) => format!("b\"{}\"", bytes.escape_ascii()),
            Value::List(_) => format!("[{}]", items.join(", ")),
            Value::Tuple(_) => format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" }),
            Value::Set(_) if items.is_empty() => "set()".into(),
            Value::Set(_) => format!("{{{}}}", items.join(", ")),
            Value::Map(_) => {
                format!("{{{}}}", items.chunks(2).map(|pair| pair.join(": ")).collect::<Vec<_>>().join(", "))
            }
            Value::Name(name) => name.name.clone(),
            Value::Code(code) => code.clone(),
            _ => "None".into(),
        }
    }

    fn call(&self, receiver: Option<&str>, call: &Call, role: Role, mut arguments: Vec<String>) -> String {
        arguments[call.args.len()..]
            .iter_mut()
            .zip(&call.keywords)
            .for_each(|(text, (name, _))| *text = format!("{name}={text}"));
        let Some(receiver) = receiver else { return format!("{}({})", call.name.name, arguments.join(", ")) };
        let is_it = |(name, form): &&(&str, &str)| {
            *name == call.name.last() && call.keywords.is_empty() && form.matches("{}").count() == arguments.len() + 1
        };
        match (OPERATORS.iter().find(is_it), role) {
            (Some((_, form)), _) => form
                .split("{}")
                .zip([receiver].into_iter().chain(arguments.iter().map(String::as_str)).chain([""]))
                .flat_map(<[&str; 2]>::from)
                .collect(),
            (_, Role::Getter) => format!("{receiver}.{}", call.name.last()),
            _ => format!("{receiver}.{}({})", call.name.last(), arguments.join(", ")),
        }
    }

    fn declare(&self, variable: &str, value: &str, _made_by: Option<&Function>) -> String {
        format!("{variable} = {value}")
    }
}

fn written(catalog: &Catalog, value: &Value, imports: &mut BTreeSet<proofbox_calls::Name>) -> String {
    proofbox_calls::Script::expression(&PythonCalls, catalog, value, imports)
}

fn converted(text: String, conversion: &str) -> String {
    match conversion {
        "await" => format!("asyncio.run({text})"),
        "async list()" => format!("asyncio.run(drained({text}))"),
        "keys()" => format!("list({text})"),
        "first()" => format!("list(itertools.islice({text}, 50))"),
        conversion => format!("{}({text})", conversion.trim_end_matches("()")),
    }
}

fn at_steps(root: String, steps: &[Step]) -> String {
    steps.iter().fold(root, |text, step| match step {
        Step::Index(place) => format!("{text}[{place}]"),
        Step::Key(key) => format!("{text}[{}]", written(&Catalog::default(), key, &mut BTreeSet::new())),
        Step::Field(name) if name.ends_with("()") => converted(text, name),
        Step::Field(name) => format!("{text}.{name}"),
    })
}

fn type_name(value: &Value) -> &str {
    match value {
        Value::Object(class, _) | Value::Opaque(class) => class,
        Value::Int(_) => "int",
        Value::Float(_) => "float",
        Value::Tuple(_) => "tuple",
        Value::Set(_) => "set",
        Value::Map(_) => "dict",
        Value::Made(made) => made.call.name.last(),
        _ => "list",
    }
}

impl CallHarness for PythonCalls {
    fn dialect(&self) -> &dyn Dialect {
        self
    }

    fn inputs(&self) -> usize {
        2000
    }

    fn command(&self) -> String {
        format!("python3 -B {TOOLS}/python/proofbox_worker.py")
    }

    fn loading_request(&self, catalog: &Catalog) -> Option<String> {
        Some(scripted_calls::loading_request(catalog))
    }

    fn request(&self, catalog: &Catalog, input: &Input, options: RunOptions) -> String {
        scripted_calls::request(self, catalog, input, options)
    }

    fn interpret(&self, catalog: &Catalog, outcome: &mut Outcome) {
        scripted_calls::interpret(catalog, outcome);
    }

    fn place(&self, root: &str, witness: &Witness) -> String {
        let through =
            witness.change.through.iter().filter(|_| !matches!(witness.place.root, proofbox_calls::Root::Variable(_)));
        at_steps(through.fold(root.into(), |text, step| converted(text, step)), &witness.place.steps)
    }

    /// Its checks are plain `assert`s, which pytest and unittest both run.
    fn test(&self, project: &TestContext<'_>, witness: &Witness) -> TestFile {
        let (mut script, variable) = scripted_calls::test_script(self, project.catalog, witness);
        let is_unittest = project.example.is_some_and(|(runner, _)| runner == "unittest");
        let call = witness.asserted().through.iter().fold(script.call, |text, step| converted(text, step));
        let (mut lines, steps) = (script.setup, &witness.place.steps);
        let (raises, caught) =
            if is_unittest { ("self.assertRaises", "exception") } else { ("pytest.raises", "value") };
        let failing = format!("with {raises}(Exception) as caught:\n    {call}");
        let first = if witness.asserted().result().is_some() {
            call.clone()
        } else {
            format!("{failing}\nerror = caught.{caught}")
        };
        lines.extend(variable.is_some().then_some(first));
        // `==` takes `Decimal("0")` for `Decimal("0.00")`, and a counter for a dict.
        let is_loose = |outcome: &Outcome| {
            outcome.result().is_some_and(|result| {
                result.parts().iter().any(|part| matches!(part, Value::Made(_) | Value::Float(_)))
            })
        };
        let is_whole = steps.is_empty()
            && variable.is_none()
            && witness.base.result().is_some()
            && (is_loose(&witness.base) || is_loose(&witness.change));
        let printed = witness
            .asserted()
            .printed
            .get("")
            .filter(|_| is_whole && witness.place.root != proofbox_calls::Root::Output);
        let root = variable.unwrap_or(call.clone());
        let (place, mut value) =
            (at_steps(root.clone(), steps), |value: &Value| written(project.catalog, value, &mut script.imports));
        lines.push(match (witness.assertion(), steps.split_last()) {
            _ if let Some(printed) = printed => format!("assert repr({place}) == {}", value(&Value::text(printed))),
            (Assertion::Equals(expected @ (Value::Bool(_) | Value::Null)), _) => format!("assert {place} is {}", value(expected)),
            (Assertion::Equals(expected), _) => format!("assert {place} == {}", value(expected)),
            (Assertion::HasType(expected), _) => format!("assert type({place}).__name__ == {:?}", type_name(expected)),
            (Assertion::HasLength(length), _) => format!("assert len({place}) == {length}"),
            (Assertion::IsAbsent, Some((Step::Key(key), outer))) => format!("assert {} not in {}", value(key), at_steps(root, outer)),
            (Assertion::IsAbsent, Some((Step::Field(name), outer))) => format!("assert not hasattr({}, {name:?})", at_steps(root, outer)),
            (Assertion::IsAbsent, _) => call,
            (Assertion::Prints(text), _) => format!(
                "output = io.StringIO()\nwith contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):\n    {call}\nassert output.getvalue() == {}",
                value(&Value::text(text))
            ),
            (Assertion::Raises(exception), _) => {
                let message = value(&Value::text(&exception.message));
                let words = matches!(witness.base.end, proofbox_calls::End::Raised(_)).then(|| format!("\nassert str(caught.{caught}) == {message}"));
                format!("{failing}\nassert type(caught.{caught}).__name__ == {:?}{}", exception.class(), words.unwrap_or_default())
            }
        });
        let (name, body) = (scripted_calls::test_name(witness), lines.join("\n"));
        let (head, indent) = match is_unittest {
            true => (format!("class Behaviour(unittest.TestCase):\n    def test_{name}(self):"), "\n        "),
            false => (format!("def test_{name}():"), "\n    "),
        };
        let helper = if body.contains("(drained(") {
            "async def drained(items):\n    return [item async for item in items]\n\n\n"
        } else {
            ""
        };
        let code = format!("{helper}{head}{indent}{}\n", body.replace('\n', indent));
        let modules = ["asyncio", "contextlib", "io", "itertools", "pytest", "unittest"]
            .into_iter()
            .filter(|module| [' ', '('].iter().any(|before| code.contains(&format!("{before}{module}."))));
        let own: BTreeSet<String> = script
            .imports
            .iter()
            .filter(|name| !name.module.is_empty())
            .map(|name| format!("from {} import {}\n", name.module, name.first()))
            .collect();
        let imports: String = modules.map(|module| format!("import {module}\n")).chain(own).collect();
        let folder = project.example.map_or(project.dir, |(_, file)| split(file).0);
        TestFile { path: join(folder, &format!("test_{name}.py")), text: format!("{imports}\n\n{code}") }
    }
}
