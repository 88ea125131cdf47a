//! Reads YAML documents into JSON values. Every scalar is a string.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser};
use serde_json::{Map, Value};

use crate::data::entries;

const MAX_DEPTH: usize = 100;
/// How many bytes of text anchors and aliases may copy. Nested aliases grow exponentially.
const MAX_COPIED_BYTES: usize = 1 << 22;

struct Reader<'a> {
    events: &'a mut dyn Iterator<Item = Event<'a>>,
    anchors: HashMap<usize, Value>,
    copied_bytes: usize,
}

/// All documents of the text. `None` if it is not valid YAML, or exceeds the limits above.
pub fn documents(text: &str) -> Option<Vec<Value>> {
    let events = Parser::new_from_str(text.trim_start_matches('\u{feff}')).map_while(|event| Some(event.ok()?.0));
    let mut reader = Reader { events: &mut events.fuse(), anchors: HashMap::new(), copied_bytes: 0 };
    let mut documents = Vec::new();
    loop {
        match reader.events.next()? {
            Event::StreamEnd => return Some(documents),
            Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd => {}
            first => documents.push(reader.node(first, 0)?),
        }
    }
}

/// The first document; null if there is none.
pub fn value(text: &str) -> Value {
    documents(text).into_iter().flatten().next().unwrap_or_default()
}

fn depth_of(value: &Value) -> usize {
    let children = value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values));
    children.map(|child| depth_of(child) + 1).max().unwrap_or(0)
}

impl Reader<'_> {
    fn node(&mut self, first: Event<'_>, depth: usize) -> Option<Value> {
        let (value, anchor) = match first {
            _ if depth > MAX_DEPTH => return None,
            Event::Alias(anchor) => {
                let value = self.anchors.get(&anchor).filter(|value| depth + depth_of(value) <= MAX_DEPTH)?.clone();
                return self.count_copy(&value).then_some(value);
            }
            Event::Scalar(text, _, anchor, _) => (Value::from(text), anchor),
            Event::SequenceStart(anchor, _) => (Value::Array(self.children(depth)?), anchor),
            Event::MappingStart(anchor, _) => (Value::Object(mapping(self.children(depth)?)), anchor),
            _ => return None,
        };
        if anchor != 0 {
            self.count_copy(&value).then(|| self.anchors.insert(anchor, value.clone()))?;
        }
        Some(value)
    }

    /// The items of a sequence, or the keys and values of a mapping in turn.
    fn children(&mut self, depth: usize) -> Option<Vec<Value>> {
        let mut children = Vec::new();
        loop {
            match self.events.next()? {
                Event::SequenceEnd | Event::MappingEnd => return Some(children),
                first => children.push(self.node(first, depth + 1)?),
            }
        }
    }

    /// Whether the copy is within the limit.
    fn count_copy(&mut self, value: &Value) -> bool {
        self.copied_bytes += value.to_string().len();
        self.copied_bytes <= MAX_COPIED_BYTES
    }
}

fn mapping(children: Vec<Value>) -> Map<String, Value> {
    let (mut map, mut children) = (Map::new(), children.into_iter());
    while let Some((key, value)) = children.next().zip(children.next()) {
        let Value::String(key) = key else { continue };
        if key != "<<" {
            map.insert(key, value);
            continue;
        }
        // A merge key adds the entries that the mapping does not set itself.
        for merged in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
            for (key, value) in entries(merged) {
                map.entry(key).or_insert_with(|| value.clone());
            }
        }
    }
    map
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn documents_aliases_and_merge_keys_are_read() {
        let text = "---\na: [1, 'two']\n---\nb: &b {x: 1, y: 2}\nc:\n  y: 3\n  <<: *b\n";
        let second = json!({"b": {"x": "1", "y": "2"}, "c": {"x": "1", "y": "3"}});
        assert_eq!(documents(text), Some(vec![json!({"a": ["1", "two"]}), second]));
    }

    #[test]
    fn broken_deep_and_exponential_texts_are_refused() {
        let doubling: Vec<String> = (1..60).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
        for text in ["a: 1\n---\nb: [".into(), "- ".repeat(500), format!("- &a0 x\n{}", doubling.concat())] {
            assert_eq!(documents(&text), None);
        }
    }
}
