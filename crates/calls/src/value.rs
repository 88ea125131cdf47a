//! Inputs and results, in one form for all languages.
//!
//! An input is a small program over public names, and never a copy of private state. So it means the same on both
//! sides, even if the change stores its data in another way.

use serde::Deserialize;

/// A number that can be sorted and hashed. It is read from text, since JSON lacks NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Float(u64);

impl Float {
    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

impl From<f64> for Float {
    fn from(number: f64) -> Self {
        Self(number.to_bits())
    }
}

impl TryFrom<String> for Float {
    type Error = std::num::ParseFloatError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse::<f64>().map(Into::into)
    }
}

/// Something that can be imported. `module` is empty for what is built in.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct Name {
    pub module: String,
    /// As code spells it, such as `Cart.empty`.
    pub name: String,
}

impl Name {
    /// The part that an import names.
    pub fn first(&self) -> &str {
        self.name.split(['.', ':']).next().unwrap_or_default()
    }

    pub fn last(&self) -> &str {
        self.name.rsplit(['.', ':']).next().unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Value {
    Null,
    Undefined,
    Bool(bool),
    Int(i64),
    Float(Float),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Tuple(Vec<Value>),
    Set(Vec<Value>),
    Map(Vec<(Value, Value)>),
    Name(Name),
    /// An expression that needs no import, such as a small function.
    Code(String),
    Made(Box<Made>),
    /// Equal shared values in one input are one object.
    Shared(Box<Value>),
    /// What can be seen of an object in a result. A field whose name begins with `_` is private, and one whose name ends
    /// in `()` is what a conversion such as `str` gives.
    Object(String, Vec<(String, Value)>),
    /// It cannot be rebuilt or looked into. The text names its type.
    Opaque(String),
}

/// An object, as the call that made it and the methods that were then called on it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct Made {
    pub call: Call,
    #[serde(default)]
    pub then: Vec<Call>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(default)]
pub struct Call {
    /// The id of one of the project's functions.
    pub function: Option<u32>,
    pub name: Name,
    pub args: Vec<Value>,
    pub keywords: Vec<(String, Value)>,
}

/// What is run on both sides.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Input {
    pub receiver: Option<Value>,
    pub call: Call,
    /// The same call is made once before.
    pub is_repeated: bool,
}

impl Call {
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.args.iter().chain(self.keywords.iter().map(|(_, value)| value))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.args.iter_mut().chain(self.keywords.iter_mut().map(|(_, value)| value))
    }
}

impl Input {
    pub fn of(receiver: Option<Value>, call: Call) -> Self {
        Self { receiver, call, is_repeated: false }
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.receiver.iter().chain(self.call.values())
    }

    pub fn size(&self) -> usize {
        self.values().map(Value::size).sum::<usize>() + 4 * self.call.keywords.len() + 9 * usize::from(self.is_repeated)
    }
}

impl Value {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn float(number: f64) -> Self {
        Self::Float(number.into())
    }

    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::List(items) | Self::Tuple(items) | Self::Set(items) => items.iter().collect(),
            Self::Map(entries) => entries.iter().flat_map(|(key, value)| [key, value]).collect(),
            Self::Made(made) => [&made.call].into_iter().chain(&made.then).flat_map(Call::values).collect(),
            Self::Shared(inner) => vec![inner],
            Self::Object(_, fields) => fields.iter().map(|(_, value)| value).collect(),
            _ => Vec::new(),
        }
    }

    pub fn children_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::List(items) | Self::Tuple(items) | Self::Set(items) => items.iter_mut().collect(),
            Self::Map(entries) => entries.iter_mut().flat_map(|(key, value)| [key, value]).collect(),
            Self::Made(made) => [&mut made.call].into_iter().chain(&mut made.then).flat_map(Call::values_mut).collect(),
            Self::Shared(inner) => vec![inner],
            Self::Object(_, fields) => fields.iter_mut().map(|(_, value)| value).collect(),
            _ => Vec::new(),
        }
    }

    /// The value and all inside it.
    pub fn parts(&self) -> Vec<&Self> {
        let (mut all, mut next) = (vec![self], 0);
        while let Some(children) = all.get(next).map(|value| value.children()) {
            all.extend(children);
            next += 1;
        }
        all
    }

    /// Marks the objects' fields of these names as private.
    pub fn hide_fields(&mut self, is_private: &dyn Fn(&str) -> bool) {
        if let Self::Object(_, fields) = self {
            fields.iter_mut().filter(|(name, _)| is_private(name)).for_each(|(name, _)| name.insert(0, '_'));
        }
        self.children_mut().into_iter().for_each(|child| child.hide_fields(is_private));
    }

    /// Whether it can be written as code.
    pub fn is_rebuildable(&self) -> bool {
        !self.parts().iter().any(|part| matches!(part, Self::Opaque(_) | Self::Object(..)))
    }

    /// Whether a call can alter it.
    pub fn is_mutable(&self) -> bool {
        matches!(self, Self::List(_) | Self::Set(_) | Self::Map(_) | Self::Made(_) | Self::Shared(_))
    }

    pub fn is_same_kind(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Made(one), Self::Made(other)) => one.call.name.first() == other.call.name.first(),
            (Self::Name(one), Self::Name(other)) => one.first() == other.first(),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    /// Roughly how much there is to read.
    pub fn size(&self) -> usize {
        let own = match self {
            Self::Int(number) => (65 - number.unsigned_abs().leading_zeros() as usize) + usize::from(*number < 0),
            Self::Float(number) => 2 * number.get().to_string().len().min(30),
            Self::Text(text) | Self::Code(text) => 2 * text.len(),
            Self::Bytes(bytes) => 2 * bytes.len(),
            Self::Made(made) => 8 * (1 + made.then.len() + made.call.keywords.len()),
            _ => 1,
        };
        2 + own + self.children().into_iter().map(Self::size).sum::<usize>()
    }
}
