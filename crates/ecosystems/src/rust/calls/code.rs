//! Rust's calls and tests as code.

use std::collections::BTreeSet;

use proofbox_calls::{Call, Dialect, End, Function, Role, Root, Shape, Step, Type, Value, Witness};
use proofbox_syntax::path::join;
use proofbox_syntax::pattern;

use super::locations::Library;
use crate::scripted_calls::{test_name, test_script};
use crate::traits::call_harness::{TestContext, TestFile};

pub(super) struct RustDialect;

/// What to add to a constructor's call to get the object itself.
pub(super) fn unwrapping(constructor: &Function, of_result: &str, of_option: &str) -> String {
    let outer = constructor.result.split('<').next().unwrap_or_default();
    if outer.ends_with("Result") {
        of_result
    } else if outer == "Option" {
        of_option
    } else {
        ""
    }
    .into()
}

fn borrow(of: &Type) -> &'static str {
    if of.text.contains("mut ") {
        "&mut "
    } else if of.text.starts_with('&') {
        "&"
    } else {
        ""
    }
}

impl Dialect for RustDialect {
    fn literal(&self, value: &Value, declared: &Type, items: Vec<String>) -> String {
        let of = declared.narrowed(value);
        let text = match (value, &of.shape) {
            (Value::Null, _) => return "None".into(),
            (Value::Text(text), Shape::Char) => format!("{:?}", text.chars().next().unwrap_or_default()),
            (Value::Text(text), _) if of.text.ends_with("String") => format!("{}{text:?}.to_string()", borrow(of)),
            (Value::Text(text), _) => format!("{}{text:?}", if of.text.starts_with("&impl") { "&" } else { "" }),
            (Value::Bool(answer), _) => answer.to_string(),
            (Value::Int(number), Shape::Float) => format!("{number}.0"),
            (Value::Int(number), _) => number.to_string(),
            (Value::Float(number), _) => format!("{:?}", number.get()),
            (Value::Bytes(bytes), _) => {
                return self.literal(&Value::List(Vec::new()), of, bytes.iter().map(u8::to_string).collect());
            }
            (Value::List(_), _) => {
                format!("{}{}[{}]", borrow(of), if of.text.contains("Vec<") { "vec!" } else { "" }, items.join(", "))
            }
            (Value::Tuple(_), _) => format!("({})", items.join(", ")),
            (Value::Map(_), _) => {
                format!("{{{}}}", items.chunks(2).map(|pair| pair.join(": ")).collect::<Vec<_>>().join(", "))
            }
            (Value::Code(code), _) => code.clone(),
            _ => format!("{{{}}}", items.join(", ")),
        };
        if matches!(declared.shape, Shape::OneOf(_)) { format!("Some({text})") } else { text }
    }

    fn call(&self, receiver: Option<&str>, call: &Call, _role: Role, arguments: Vec<String>) -> String {
        let callee = receiver.map_or(call.name.name.clone(), |receiver| format!("{receiver}.{}", call.name.last()));
        format!("{callee}({})", arguments.join(", "))
    }

    fn declare(&self, variable: &str, value: &str, made_by: Option<&Function>) -> String {
        let unwrap = made_by.map(|constructor| unwrapping(constructor, ".unwrap()", ".unwrap()")).unwrap_or_default();
        format!("let mut {variable} = {}{unwrap};", value.trim_start_matches('&').trim_start_matches("mut "))
    }

    fn discard(&self, expression: &str) -> String {
        format!("let _ = {expression};")
    }

    fn pass(&self, variable: &str, to: &Type) -> String {
        format!("{}{variable}", borrow(to))
    }

    fn names_objects(&self) -> bool {
        true
    }
}

pub(super) fn test(project: &TestContext<'_>, witness: &Witness) -> TestFile {
    let (script, variable) = test_script(&RustDialect, project.catalog, witness);
    let (outcome, mut call, mut lines) = (witness.asserted(), script.call, script.setup);
    let result = project.catalog.of_call(&witness.input.call).map_or("", |function| &function.result);
    if result.starts_with("impl") && result.contains("Iterator") {
        call += ".take(50).collect::<Vec<_>>()";
    }
    lines.extend(variable.is_some().then(|| RustDialect.discard(&call)));
    let root =
        variable.unwrap_or(call.clone() + if pattern!(r"^[\w:]*Result\b").is_match(result) { ".unwrap()" } else { "" });
    let key = if let Root::Variable(key) = &witness.place.root { key.as_str() } else { "" };
    let (mut attribute, is_display) = ("", witness.place.steps == [Step::Field("to_string()".into())]);
    lines.push(match (&outcome.end, outcome.at(&witness.place), outcome.printed.get(key)) {
        (End::Raised(_), _, Some(printed)) if !key.is_empty() => {
            format!("assert_eq!(format!(\"{{:?}}\", {root}), {printed:?});")
        }
        (End::Raised(exception), ..) if !exception.is_deliberate => {
            attribute = "#[should_panic]\n";
            RustDialect.discard(&call)
        }
        (End::Raised(exception), ..) if matches!(witness.base.end, End::Raised(_)) => {
            format!("assert_eq!({call}.err().unwrap().to_string(), {:?});", exception.message)
        }
        (End::Raised(_), ..) => format!("assert!({call}.is_err());"),
        (_, Some(Value::Text(text)), _) if is_display => format!("assert_eq!({root}.to_string(), {text:?});"),
        (_, Some(Value::Bool(answer)), _) if witness.place.steps.is_empty() => {
            format!("assert!({}{root});", if *answer { "" } else { "!" })
        }
        (_, Some(Value::Int(_) | Value::Float(_)), Some(printed)) if witness.place.steps.is_empty() => {
            format!("assert_eq!({root}, {printed});")
        }
        (_, Some(Value::Text(_)), Some(printed))
            if witness.place.steps.is_empty() && result.to_lowercase().contains("str") =>
        {
            format!("assert_eq!({root}, {printed});")
        }
        (.., Some(printed)) => format!("assert_eq!(format!(\"{{:?}}\", {root}), {printed:?});"),
        _ => RustDialect.discard(&root),
    });
    let (name, body) = (test_name(witness), lines.join("\n    "));
    let mut imports: BTreeSet<String> =
        script.imports.iter().map(|name| format!("use {}::{};\n", name.module, name.first())).collect();
    imports.extend(body.contains("::from_str(").then(|| "use std::str::FromStr;\n".into()));
    let library = Library::of(project.files, project.catalog);
    imports.extend(
        library
            .iter()
            .filter(|library| library.needs_declaration)
            .map(|library| format!("extern crate {};\n", library.name)),
    );
    let allowed = if body.contains("let mut ") { "#[allow(unused_mut)]\n" } else { "" };
    let text = format!("{}\n#[test]\n{attribute}{allowed}fn {name}() {{\n    {body}\n}}\n", String::from_iter(imports));
    let folder = library.map_or(project.dir.into(), |library| library.folder);
    TestFile { path: join(&folder, &format!("tests/{name}.rs")), text }
}
