//! The entries of a job's matrix.

use proofbox_syntax::data::entries;
use proofbox_syntax::pattern;
use serde_json::{Map, Value};

use super::job::items;

/// GitHub's own limit.
const MAX_ENTRIES: usize = 256;

type Entry = Map<String, Value>;

/// Those with a stable toolchain come first. A job without a matrix has one empty entry.
pub(super) fn of(matrix: &Value) -> Vec<Value> {
    let is_axis =
        |(key, values): &(&String, &Value)| values.is_array() && !["include", "exclude"].contains(&key.as_str());
    let (axes, mut all) = (Vec::from_iter(entries(matrix).filter(is_axis)), vec![Entry::new()]);
    for (key, values) in &axes {
        let with_each = |entry: Entry| {
            items(values)
                .iter()
                .map(move |value| entry.clone().into_iter().chain([(key.to_string(), value.clone())]).collect())
        };
        all = all.into_iter().flat_map(with_each).take(MAX_ENTRIES).collect();
    }
    let is_excluded = |entry: &Entry| {
        let excluded = items(&matrix["exclude"]).iter().filter(|one| one.is_object());
        excluded.into_iter().any(|one| entries(one).all(|(key, value)| entry.get(key) == Some(value)))
    };
    let included: Vec<&Entry> =
        items(&matrix["include"]).iter().filter_map(Value::as_object).take(MAX_ENTRIES).collect();
    all.retain(|entry| !is_excluded(entry) && (!axes.is_empty() || included.is_empty()));
    let original = all.len();
    for more in included {
        let fits = |entry: &Entry| {
            axes.iter().all(|(key, _)| more.get(*key).is_none_or(|value| entry.get(*key) == Some(value)))
        };
        match all[..original].iter().any(fits) {
            true => all[..original].iter_mut().filter(|entry| fits(entry)).for_each(|entry| entry.extend(more.clone())),
            false => all.push(more.clone()),
        }
    }
    let mut all: Vec<Value> = all.into_iter().map(Value::Object).collect();
    all.sort_by_key(|entry| entries(entry).all(|(_, value)| value != "stable"));
    all
}

/// An entry's values, other than the system and the toolchain's release, which the machine decides.
pub(super) fn describe(entry: &Value) -> String {
    let is_machine =
        pattern!(r"(?i)^(os|runs-on|runner|platform|name|(python|py|node|go)([-_]?ver(sion)?s?)?|version)$");
    let own = entries(entry).filter(|(key, _)| !is_machine.is_match(key));
    own.filter_map(|(key, value)| Some(format!("{key} {}", value.as_str().filter(|text| !text.is_empty())?)))
        .collect::<Vec<_>>()
        .join(", ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn entries_are_excluded_extended_and_added() {
        let matrix = json!({"a": ["1", "2"], "b": ["x", "y"], "exclude": [{"a": "1", "b": "y"}], "include": [{"a": "2", "c": "!"}, {"a": "3"}]});
        let all: Vec<String> = of(&matrix).iter().map(describe).collect();
        assert_eq!(all, ["a 1, b x", "a 2, b x, c !", "a 2, b y, c !", "a 3"]);
        assert_eq!((of(&Value::Null).len(), of(&json!({"include": [{"a": "1"}]})).len()), (1, 1));
    }
}
