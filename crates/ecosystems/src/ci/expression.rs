//! GitHub Actions' expressions, as for a pull request from a fork on Linux: secrets are empty.

use proofbox_syntax::pattern;
use serde_json::{Value, json};

use crate::mounts::WORK;

/// Bounds the depth of recursion.
const MAX_TOKENS: usize = 400;

#[derive(Clone, Default)]
pub(super) struct Contexts {
    pub matrix: Value,
    pub env: Value,
    pub inputs: Value,
}

/// `None` is a value that only a real run knows.
type Known = Option<Value>;

fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Every scalar of the YAML reader is a string.
fn is_true(value: &Value) -> bool {
    !["", "false", "0"].contains(&&*as_text(value))
}

fn is_equal(one: &Value, other: &Value) -> bool {
    match one.is_boolean() || other.is_boolean() {
        true => is_true(one) == is_true(other),
        false => as_text(one).eq_ignore_ascii_case(&as_text(other)),
    }
}

struct Parser<'a> {
    tokens: std::iter::Peekable<std::vec::IntoIter<&'a str>>,
    contexts: &'a Contexts,
}

impl Parser<'_> {
    fn takes(&mut self, token: &str) -> bool {
        self.tokens.next_if_eq(&token).is_some()
    }

    /// `a || b` if `decides` is true, and `a && b` if it is false.
    fn chain(&mut self, decides: bool) -> Known {
        let operand = |parser: &mut Self| if decides { parser.chain(false) } else { parser.comparison() };
        let mut left = operand(self);
        while self.takes(if decides { "||" } else { "&&" }) {
            let right = operand(self);
            left = match left {
                Some(value) if is_true(&value) == decides => Some(value),
                Some(_) => right,
                None => right.filter(|value| is_true(value) == decides),
            };
        }
        left
    }

    fn comparison(&mut self) -> Known {
        let left = self.operand();
        let Some(operator) = self.tokens.next_if(|token| ["==", "!=", "<", ">", "<=", ">="].contains(token)) else {
            return left;
        };
        let right = self.operand();
        let is_equal = is_equal(&left?, &right?);
        ["==", "!="].contains(&operator).then(|| (is_equal == (operator == "==")).into())
    }

    fn operand(&mut self) -> Known {
        match self.tokens.next()? {
            "!" => Some((!is_true(&self.operand()?)).into()),
            "(" => (self.chain(true), self.takes(")")).0,
            "null" => Some(Value::Null),
            word @ ("true" | "false") => Some((word == "true").into()),
            text if text.len() > 1 && text.starts_with('\'') => Some(text[1..text.len() - 1].replace("''", "'").into()),
            number if number.starts_with(|c: char| c.is_ascii_digit()) => Some(number.into()),
            name if self.takes("(") => {
                let mut arguments = Vec::new();
                while self.tokens.peek().is_some() && !self.takes(")") {
                    arguments.push(self.chain(true));
                    self.takes(",");
                }
                call(&name.to_ascii_lowercase(), &arguments.into_iter().collect::<Option<Vec<_>>>()?)
            }
            path => self.contexts.look_up(path),
        }
    }
}

fn call(name: &str, arguments: &[Value]) -> Known {
    let lower = |value: &Value| as_text(value).to_lowercase();
    Some(match (name, arguments) {
        ("success" | "always", []) => true.into(),
        ("failure" | "cancelled", []) => false.into(),
        ("contains", [Value::Array(items), item]) => items.iter().any(|one| is_equal(one, item)).into(),
        ("contains", [text, part]) => lower(text).contains(&lower(part)).into(),
        ("startswith", [text, part]) => lower(text).starts_with(&lower(part)).into(),
        ("endswith", [text, part]) => lower(text).ends_with(&lower(part)).into(),
        ("fromjson", [text]) => serde_json::from_str(&as_text(text)).ok()?,
        ("format", [form, values @ ..]) => {
            let value = |found: &regex::Captures<'_>| {
                found[1].parse().ok().and_then(|at: usize| values.get(at)).map(as_text).unwrap_or_default()
            };
            pattern!(r"\{(\d)\}").replace_all(&as_text(form), value).into_owned().into()
        }
        _ => return None,
    })
}

impl Contexts {
    fn look_up(&self, path: &str) -> Known {
        let parts: Vec<&str> = path.split(['.', '[', ']', '\'']).filter(|part| !part.is_empty()).collect();
        let within = |value: &Value, keys: &[&str]| keys.iter().fold(value, |value, key| &value[key]).clone();
        Some(match parts[..] {
            ["matrix", ref keys @ ..] => within(&self.matrix, keys),
            ["env", ref keys @ ..] => within(&self.env, keys),
            ["inputs", ref keys @ ..] => within(&self.inputs, keys),
            ["secrets" | "vars", ..] | ["github", "token"] | ["github", "event", "inputs" | "head_commit", ..] => {
                Value::Null
            }
            ["job", "services", _, "ports", port] => port.into(),
            ["github", "event_name"] => json!("pull_request"),
            ["github", "ref"] => json!("refs/pull/1/merge"),
            ["github", "sha" | "run_id" | "run_number" | "run_attempt"] => json!("1"),
            ["github", "ref_type"] => json!("branch"),
            ["github", "workspace"] => json!(WORK),
            ["runner", "os"] => json!("Linux"),
            ["runner", "temp"] => json!("/tmp"),
            _ => return None,
        })
    }

    fn evaluate(&self, expression: &str) -> Known {
        let token = pattern!(r"'(?:[^']|'')*'|[\w*-]+(?:\.[\w*-]+|\[[^\]]*\])*|[=!<>]=|&&|\|\||\S");
        let tokens: Vec<&str> = token.find_iter(expression).map(|found| found.as_str()).collect();
        (tokens.len() <= MAX_TOKENS)
            .then(|| Parser { tokens: tokens.into_iter().peekable(), contexts: self }.chain(true))?
    }

    /// `None` if the condition is missing, or only a real run can tell.
    pub fn holds(&self, condition: &Value) -> Option<bool> {
        let expression = condition.as_str()?.trim().trim_start_matches("${{").trim_end_matches("}}");
        self.evaluate(expression).as_ref().map(is_true)
    }

    /// The text with its expressions filled in. Those that only a real run knows stay.
    pub fn fill(&self, text: &str) -> String {
        let value =
            |found: &regex::Captures<'_>| self.evaluate(&found[1]).as_ref().map_or(found[0].to_owned(), as_text);
        pattern!(r"(?s)\$\{\{(.*?)\}\}").replace_all(text, value).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_and_values_are_those_of_a_pull_request() {
        let contexts = Contexts {
            matrix: json!({"os": "ubuntu-latest", "db": {"name": "pg"}, "slow": "false"}),
            ..Contexts::default()
        };
        for (condition, holds) in [
            ("${{ startsWith(matrix.os, 'Ubuntu') && !matrix.slow }}", Some(true)),
            ("matrix.db.name != 'pg' || matrix.missing == true", Some(false)),
            ("steps.cache.outputs.hit != 'true'", None),
            ("needs.a.outputs.b && (github.ref == 'refs/heads/main')", Some(false)),
            ("contains(fromJSON('[\"push\"]'), github.event_name)", Some(false)),
            ("((((' ,", None),
        ] {
            assert_eq!(contexts.holds(&condition.into()), holds, "{condition}");
        }
        let text = "${{ secrets.KEY || 'dummy' }} ${{ job.services.db.ports['5432'] }} ${{ github.actor }}";
        assert_eq!(contexts.fill(text), "dummy 5432 ${{ github.actor }}");
    }
}
