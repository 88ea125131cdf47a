//! Writes an input as code.

use std::collections::BTreeSet;

use crate::catalog::Catalog;
use crate::function::{Function, Role};
use crate::types::{Type, UNKNOWN};
use crate::value::{Call, Input, Made, Name, Value};

/// How a language spells things.
pub trait Dialect: Sync {
    /// A value other than an object. `items` are its children, already written.
    fn literal(&self, value: &Value, of: &Type, items: Vec<String>) -> String;

    /// `arguments` are already written, those with keywords last. `receiver` is `None` for a function.
    fn call(&self, receiver: Option<&str>, call: &Call, role: Role, arguments: Vec<String>) -> String;

    /// A statement that gives a new variable its value. `made_by` is the function whose result that is.
    fn declare(&self, variable: &str, value: &str, made_by: Option<&Function>) -> String;

    /// A statement that drops an expression's value.
    fn discard(&self, expression: &str) -> String {
        expression.into()
    }

    /// How a variable is passed to a parameter of this type.
    fn pass(&self, variable: &str, _to: &Type) -> String {
        variable.into()
    }

    /// Whether an object is always held in a variable, and never made in the middle of an expression.
    fn names_objects(&self) -> bool {
        false
    }
}

#[derive(Debug, Default)]
pub struct Script {
    pub imports: BTreeSet<Name>,
    /// The statements that come before the call.
    pub setup: Vec<String>,
    pub call: String,
    /// The variables that the call may alter: by the name that outcomes give them, and by their name in the code.
    pub watched: Vec<(String, String)>,
}

struct Writer<'a> {
    dialect: &'a dyn Dialect,
    catalog: &'a Catalog,
    script: Script,
    taken: BTreeSet<String>,
    shared: Vec<(&'a Value, String)>,
}

impl Script {
    /// Outcomes name the receiver `self`, and each argument by its place. Those that `is_watched` get a variable.
    pub fn of(dialect: &dyn Dialect, catalog: &Catalog, input: &Input, is_watched: &dyn Fn(&str) -> bool) -> Self {
        let names = input.values().flat_map(Value::parts).filter_map(|part| match part {
            Value::Made(made) => Some(&made.call.name),
            Value::Name(name) => Some(name),
            _ => None,
        });
        let taken = names.chain([&input.call.name]).map(|name| name.first().into()).collect();
        let mut writer = Writer { dialect, catalog, script: Self::default(), taken, shared: Vec::new() };
        let receiver =
            input.receiver.as_ref().map(|receiver| writer.watch("self", "object", receiver, &UNKNOWN, is_watched));
        writer.script.call = writer.call(receiver.as_deref(), &input.call, is_watched);
        let repeat = input.is_repeated.then(|| dialect.discard(&writer.script.call));
        writer.script.setup.extend(repeat);
        writer.script
    }

    /// A value that needs no statements, such as a part of a result. `imports` gets the names that it uses.
    pub fn expression(dialect: &dyn Dialect, catalog: &Catalog, value: &Value, imports: &mut BTreeSet<Name>) -> String {
        let mut writer =
            Writer { dialect, catalog, script: Self::default(), taken: BTreeSet::new(), shared: Vec::new() };
        let text = writer.value(value, &UNKNOWN);
        imports.append(&mut writer.script.imports);
        text
    }
}

impl<'a> Writer<'a> {
    fn variable(&mut self, wish: &str, value: &str, made_by: Option<&Function>) -> String {
        let is_word = wish.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') && wish.len() > 2;
        let is_reserved = RESERVED.split(' ').any(|word| word == wish);
        let stem = if is_word && !is_reserved { wish } else { "value" };
        let mut names = [stem.to_owned()].into_iter().chain((2..).map(|number| format!("{stem}{number}")));
        let name = names.find(|name| self.taken.insert(name.clone())).unwrap_or_default();
        self.script.setup.push(self.dialect.declare(&name, value, made_by));
        name
    }

    fn watch(
        &mut self,
        key: &str,
        wish: &str,
        value: &'a Value,
        of: &Type,
        is_watched: &dyn Fn(&str) -> bool,
    ) -> String {
        if !value.is_mutable() || !is_watched(key) {
            return self.value(value, of);
        }
        let variable = match value {
            Value::Made(made) => self.object(made),
            Value::Shared(_) => self.value(value, of),
            _ => {
                let text = self.value(value, of);
                self.variable(wish, &text, None)
            }
        };
        self.script.watched.push((key.into(), variable.clone()));
        self.dialect.pass(&variable, of)
    }

    fn object(&mut self, made: &'a Made) -> String {
        let (text, made_by) = (self.call(None, &made.call, &|_| false), self.catalog.of_call(&made.call));
        let class = made_by.and_then(|function| {
            let owners = self.catalog.functions.values().filter_map(|other| other.owner.as_deref());
            function.owner.as_deref().or(owners.into_iter().find(|class| function.makes(class)))
        });
        let class = class.unwrap_or(made.call.name.last());
        let variable = self.variable(&class.to_lowercase(), &text, made_by);
        for step in &made.then {
            let text = self.call(Some(&variable), step, &|_| false);
            self.script.setup.push(self.dialect.discard(&text));
        }
        variable
    }

    fn call(&mut self, receiver: Option<&str>, call: &'a Call, is_watched: &dyn Fn(&str) -> bool) -> String {
        let (function, mut arguments) = (self.catalog.of_call(call), Vec::new());
        for (place, value) in call.values().enumerate() {
            let parameter = function.and_then(|function| function.parameter(call, place));
            let (wish, of) = parameter.map_or(("", &UNKNOWN), |parameter| (&parameter.name, &parameter.of));
            arguments.push(self.watch(&place.to_string(), wish, value, of, is_watched));
        }
        self.script.imports.extend(receiver.is_none().then(|| call.name.clone()));
        self.dialect.call(receiver, call, function.map_or(Role::Constructor, |function| function.role), arguments)
    }

    fn value(&mut self, value: &'a Value, of: &Type) -> String {
        match value {
            Value::Made(made) if made.then.is_empty() && !self.dialect.names_objects() => {
                self.call(None, &made.call, &|_| false)
            }
            Value::Made(made) => {
                let variable = self.object(made);
                self.dialect.pass(&variable, of)
            }
            Value::Shared(inner) => {
                let known = self.shared.iter().find(|(own, _)| *own == value).map(|(_, variable)| variable.clone());
                known.unwrap_or_else(|| {
                    let text = self.value(inner, of);
                    let variable = self.variable("shared", &text, None);
                    self.shared.push((value, variable.clone()));
                    variable
                })
            }
            _ => {
                self.script.imports.extend(if let Value::Name(name) = value { Some(name.clone()) } else { None });
                let own = of.narrowed(value);
                let items = value
                    .children()
                    .into_iter()
                    .enumerate()
                    .map(|(place, child)| self.value(child, own.item(place)))
                    .collect();
                self.dialect.literal(value, of, items)
            }
        }
    }
}

/// Words that a class's name may give, and that cannot name a variable, or would hide something that tests use.
const RESERVED: &str = "and assert async await break bytes case catch class const continue def default del dict else enum export \
    false final float for from func function global import int interface lambda len let list loop map match mod move new none not \
    null package pass range ref repr result return select self set static str string struct super switch test this trait true try \
    tuple type use var while with yield";
