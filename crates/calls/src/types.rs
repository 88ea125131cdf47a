//! Reads the type of a parameter, as far as it says which values fit.

use crate::literal;
use crate::value::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Type {
    /// As the source spells it.
    pub text: String,
    pub shape: Shape,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Unknown,
    Bool,
    /// The least and the greatest value.
    Int(i64, i64),
    Float,
    Char,
    Text,
    Bytes,
    List(Box<Type>),
    Set(Box<Type>),
    Tuple(Vec<Type>),
    Map(Box<[Type; 2]>),
    /// An object with these fields, and whether each is optional.
    Record(Vec<(String, Type, bool)>),
    OneOf(Vec<Type>),
    Exactly(Value),
    /// One of the project's types, or of a library's.
    Named(String),
}

pub(crate) static UNKNOWN: Type = Type { text: String::new(), shape: Shape::Unknown };

/// Splits at the separators that stand outside all brackets.
fn split<'a>(text: &'a str, separators: &[char]) -> Vec<&'a str> {
    let mut depth = 0;
    let parts = text.split(|letter: char| {
        depth += i32::from("([{<".contains(letter)) - i32::from(")]}>".contains(letter));
        depth == 0 && separators.contains(&letter)
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

fn integer(name: &str) -> Option<Shape> {
    let bits = name.trim_start_matches(['u', 'i', 'n', 't']);
    let width = match (&name[..name.len() - bits.len()], bits) {
        ("int" | "uint", "") | ("i" | "u", "size") => 64,
        ("i" | "u" | "int" | "uint", bits) => bits.parse::<u32>().ok().filter(|bits| *bits > 1)?.min(64),
        _ => return None,
    };
    Some(match name.starts_with('u') {
        true => Shape::Int(0, i64::MAX >> 63u32.saturating_sub(width)),
        false => Shape::Int(i64::MIN >> (64 - width), i64::MAX >> (64 - width)),
    })
}

impl Type {
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        Self { text: text.into(), shape: if text.len() > 400 { Shape::Unknown } else { Self::shape_of(text) } }
    }

    fn shape_of(text: &str) -> Shape {
        let all = |list: &str| split(list, &[',']).into_iter().map(Self::parse).collect::<Vec<_>>();
        let list_of = |item: &str| match item.trim() {
            "u8" | "byte" => Shape::Bytes,
            item => Shape::List(Self::parse(item).into()),
        };
        let options = split(text, &['|']);
        let mut qualifiers = ["&", "*", "mut ", "impl ", "readonly "].into_iter();
        if options.len() > 1 {
            Shape::OneOf(options.into_iter().map(Self::parse).collect())
        } else if let Some(rest) = qualifiers.find_map(|qualifier| text.strip_prefix(qualifier)) {
            let without_lifetime = rest.strip_prefix('\'').and_then(|rest| Some(rest.split_once(' ')?.1));
            Self::shape_of(without_lifetime.unwrap_or(rest).trim())
        } else if let Some(item) = text.strip_prefix("[]").or(text.strip_suffix("[]")) {
            list_of(between(item, "(", ")").unwrap_or(item))
        } else if let Some(value) = literal::parse(text).filter(|value| value.children().is_empty()) {
            Shape::Exactly(value)
        } else if let Some((key, value)) = text.strip_prefix("map[").and_then(|rest| rest.split_once(']')) {
            Shape::Map([key, value].map(Self::parse).into())
        } else if let Some(items) = between(text, "[", "]").filter(|items| !items.contains([',', ';'])) {
            list_of(items)
        } else if let Some(items) = between(text, "(", ")").or(between(text, "[", "]")) {
            Shape::Tuple(all(items))
        } else if let Some(fields) = between(text, "{", "}") {
            let field = |field: &str| {
                let (name, of) = field.split_once(':')?;
                Some((name.trim_matches(['?', ' ']).into(), Self::parse(of), name.contains('?')))
            };
            split(fields, &[',', ';', '\n'])
                .into_iter()
                .map(field)
                .collect::<Option<_>>()
                .map_or(Shape::Unknown, Shape::Record)
        } else {
            let (name, arguments) =
                text.strip_suffix(['>', ']']).and_then(|open| open.split_once(['<', '['])).unwrap_or((text, ""));
            Self::named(name.rsplit(['.', ':']).next().unwrap_or(name), all(arguments))
        }
    }

    fn named(name: &str, mut arguments: Vec<Self>) -> Shape {
        let at = |place: usize| arguments.get(place).cloned().unwrap_or_default();
        match name {
            "bool" | "boolean" => Shape::Bool,
            "number" | "rune" => Shape::Int(i64::MIN, i64::MAX),
            "byte" => Shape::Int(0, 255),
            "float" | "f32" | "f64" | "float32" | "float64" => Shape::Float,
            "char" => Shape::Char,
            "str" | "string" | "String" => Shape::Text,
            "bytes" => Shape::Bytes,
            "Vec" if at(0).text == "u8" => Shape::Bytes,
            "tuple" | "Tuple" if at(1).text != "..." && !arguments.is_empty() => Shape::Tuple(arguments),
            "list" | "List" | "Sequence" | "Iterable" | "Collection" | "Array" | "ReadonlyArray" | "Vec" => {
                Shape::List(at(0).into())
            }
            "set" | "Set" => Shape::Set(at(0).into()),
            "dict" | "Dict" | "Mapping" | "Record" => Shape::Map([at(0), at(1)].into()),
            "Optional" | "Option" => {
                arguments.push(Self::parse("None"));
                Shape::OneOf(arguments)
            }
            "Union" | "Literal" => Shape::OneOf(arguments),
            "Annotated" | "Readonly" | "AsRef" | "Into" => at(0).shape,
            "" | "Any" | "any" | "unknown" | "object" => Shape::Unknown,
            _ if !name.chars().all(|letter| letter.is_alphanumeric() || letter == '_') => Shape::Unknown,
            _ => integer(name).unwrap_or_else(|| Shape::Named(name.into())),
        }
    }

    /// The one of several types that a value has, or else this type.
    pub fn narrowed(&self, value: &Value) -> &Self {
        let Shape::OneOf(options) = &self.shape else { return self };
        let fits = |option: &&Self| match (&option.shape, value) {
            (Shape::Exactly(own), _) => own == value,
            (Shape::Int(..), Value::Int(_))
            | (Shape::Bool, Value::Bool(_))
            | (Shape::Float, Value::Float(_))
            | (Shape::Text | Shape::Char, Value::Text(_))
            | (Shape::Bytes, Value::Bytes(_))
            | (Shape::List(_), Value::List(_))
            | (Shape::Tuple(_), Value::Tuple(_))
            | (Shape::Map(_) | Shape::Record(_), Value::Map(_))
            | (Shape::Named(_), Value::Made(_)) => true,
            _ => false,
        };
        options.iter().find(fits).unwrap_or(&UNKNOWN)
    }

    /// The type of a container's item at this place. In a map, keys and values alternate.
    pub fn item(&self, place: usize) -> &Self {
        match &self.shape {
            Shape::List(item) | Shape::Set(item) => item,
            Shape::Tuple(items) => items.get(place).unwrap_or(&UNKNOWN),
            Shape::Map(entry) => &entry[place % 2],
            _ => &UNKNOWN,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_languages_types_are_read() {
        for text in
            ["list[str]", "typing.Sequence[str]", "readonly string[]", "&'a [&str]", "&mut Vec<String>", "[]string"]
        {
            assert_eq!(Type::parse(text).item(0).shape, Shape::Text, "{text}");
        }
        for text in ["Optional[int]", "int | None", "number | null", "Option<i64>"] {
            assert_eq!(Type::parse(text).narrowed(&Value::Int(1)).shape, Shape::Int(i64::MIN, i64::MAX), "{text}");
            assert_eq!(Type::parse(text).narrowed(&Value::Null).shape, Shape::Exactly(Value::Null), "{text}");
        }
        assert_eq!(
            ["u8", "int16"].map(|text| Type::parse(text).shape),
            [Shape::Int(0, 255), Shape::Int(-32768, 32767)]
        );
        assert_eq!(Type::parse("unit").shape, Shape::Named("unit".into()));
    }
}
