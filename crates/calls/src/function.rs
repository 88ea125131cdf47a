//! What the source says about a function.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::types::{Type, UNKNOWN};
use crate::value::{Call, Name, Value};

#[derive(Clone, Debug, Default)]
pub struct Function {
    /// The number of the marker at its entry, where the language has one there.
    pub id: u32,
    pub has_entry_marker: bool,
    pub path: String,
    pub line: u32,
    /// Its class or type.
    pub owner: Option<String>,
    pub name: String,
    pub role: Role,
    /// Without the receiver.
    pub parameters: Vec<Parameter>,
    /// The type of its result, as the source spells it.
    pub result: String,
    /// The trait that it implements.
    pub interface: Option<String>,
    pub is_public: bool,
    /// The base has no function of this name.
    pub is_new: bool,
    /// The base's version takes other parameters, and not just fewer.
    pub has_other_parameters: bool,
    /// The names of the variables, functions and fields that it uses.
    pub mentions: BTreeSet<String>,
    /// Its literals, and those of the constants that it uses.
    pub constants: Vec<Value>,
    pub documentation: String,
    /// The markers of its changed code, each with its first line.
    pub markers: BTreeMap<u32, u32>,
    /// The same for the changed constants and imports that it uses.
    pub load_markers: BTreeMap<u32, u32>,
    /// It uses a constant or an import that changed.
    pub uses_changed_name: bool,
    /// It alters a variable at the top of its file, or uses the environment, the clock, chance or a log.
    pub uses_surroundings: bool,
    /// `None` if outsiders cannot call it.
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// It needs no receiver.
    #[default]
    Function,
    Constructor,
    Method,
    /// A method that is read like a field.
    Getter,
}

/// How outsiders name a function. For a method, the first part names its class.
#[derive(Clone, Debug, Deserialize)]
pub struct Location {
    #[serde(flatten)]
    pub name: Name,
    /// It can be imported, but its package does not offer it.
    #[serde(default)]
    pub is_internal: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Parameter {
    pub name: String,
    pub of: Type,
    pub passing: Passing,
    pub is_optional: bool,
    /// The default value, if that is a literal.
    pub default: Option<Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Passing {
    #[default]
    Position,
    PositionOrKeyword,
    Keyword,
    /// It takes all further positional arguments.
    Rest,
    RestKeywords,
}

impl Function {
    pub fn full_name(&self) -> String {
        self.owner.as_ref().map_or(self.name.clone(), |owner| format!("{owner}.{}", self.name))
    }

    pub fn is_changed(&self) -> bool {
        !self.markers.is_empty() || self.uses_changed_name
    }

    pub fn has_receiver(&self) -> bool {
        matches!(self.role, Role::Method | Role::Getter)
    }

    /// Whether outsiders can call it on both sides.
    pub fn is_callable(&self) -> bool {
        self.location.is_some() && !self.is_new
    }

    /// Whether only the project's own code is meant to call it, although others can.
    pub fn is_internal(&self) -> bool {
        self.has_other_parameters || self.location.as_ref().is_some_and(|location| location.is_internal)
    }

    /// Whether its result is an object of this type, or is one unless it fails.
    pub fn makes(&self, class: &str) -> bool {
        let owns = self.owner.as_deref() == Some(class);
        let mut words = self.result.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let made = words.find(|word| !["", "Result", "Option"].contains(word));
        let is_list = self.result.contains('[');
        !self.has_receiver()
            && !is_list
            && ((owns && (self.role == Role::Constructor || made == Some("Self"))) || made == Some(class))
    }

    /// The parameter that takes the value at this place in [`Call::values`].
    pub fn parameter(&self, call: &Call, place: usize) -> Option<&Parameter> {
        match place.checked_sub(call.args.len()) {
            Some(keyword) => {
                self.parameters.iter().find(|one| Some(&one.name) == call.keywords.get(keyword).map(|pair| &pair.0))
            }
            None => {
                let rest = self.parameters.iter().take(place + 1).find(|one| one.passing == Passing::Rest);
                rest.or(self.parameters.get(place))
            }
        }
    }

    pub fn type_at(&self, call: &Call, place: usize) -> &Type {
        self.parameter(call, place).map_or(&UNKNOWN, |parameter| &parameter.of)
    }

    /// A call without arguments.
    pub fn call(&self) -> Call {
        let name = self.location.as_ref().map(|location| location.name.clone()).unwrap_or_default();
        Call { function: Some(self.id), name, ..Call::default() }
    }
}
