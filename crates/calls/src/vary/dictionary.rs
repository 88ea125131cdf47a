//! The constants of a changed function and of the diff. Those of the diff are listed more often, and so are chosen more.

use std::collections::BTreeSet;

use fastrand::Rng;
use regex_syntax::hir::Hir;

use super::patterns;
use crate::catalog::Catalog;
use crate::function::Function;
use crate::value::Value;

const MAX_WORD_BYTES: usize = 40;

#[derive(Default)]
pub(crate) struct Dictionary {
    pub ints: Vec<i64>,
    pub floats: Vec<f64>,
    pub words: Vec<String>,
    /// Names that the code may look up in a map of options.
    pub keys: Vec<String>,
    patterns: Vec<Hir>,
}

/// What is left of two texts without their common start and end.
fn differing_parts<'a>(one: &'a str, other: &'a str) -> [&'a str; 2] {
    let common = |pairs: &mut dyn Iterator<Item = (char, char)>| {
        pairs.take_while(|(one, other)| one == other).map(|(one, _)| one.len_utf8()).sum()
    };
    let start: usize = common(&mut one.chars().zip(other.chars()));
    let (one, other) = (&one[start..], &other[start..]);
    let end: usize = common(&mut one.chars().rev().zip(other.chars().rev()));
    [&one[..one.len() - end], &other[..other.len() - end]]
}

impl Dictionary {
    /// `near` are the functions that lead to the changed one, or that it calls.
    pub fn of<'a>(catalog: &Catalog, changed: &Function, near: impl Iterator<Item = &'a Function>) -> Self {
        let (hints, mut all) = (&catalog.hints, Self::default());
        let of_diff = || hints.added.iter().chain(&hints.removed).take(60);
        let near: Vec<&Function> = near.collect();
        let others = near.iter().flat_map(|function| function.constants.iter().take(12)).take(30);
        let weighted = of_diff().chain(of_diff()).chain(of_diff()).chain(&changed.constants).chain(&changed.constants);
        weighted.chain(others).for_each(|value| all.add(value));
        let texts = |values: &'_ [Value]| -> Vec<String> {
            values
                .iter()
                .filter_map(|value| if let Value::Text(text) = value { Some(text.clone()) } else { None })
                .take(12)
                .collect()
        };
        let removed = texts(&hints.removed);
        for added in texts(&hints.added) {
            let nearest = removed
                .iter()
                .map(|removed| differing_parts(&added, removed))
                .min_by_key(|[one, other]| one.len() + other.len());
            let Some([one, other]) = nearest else { continue };
            let is_uneven = |letter: &char| one.matches(*letter).count() != other.matches(*letter).count();
            let letters: BTreeSet<char> = one.chars().chain(other.chars()).filter(is_uneven).collect();
            let parts = [one, other].into_iter().filter(|part| (1..12).contains(&part.len())).map(String::from);
            let words: Vec<String> = parts.chain(letters.into_iter().take(6).map(Into::into)).collect();
            all.words.extend([&words[..]; 3].concat());
        }
        all.keys = near
            .into_iter()
            .take(3)
            .chain([changed; 2])
            .flat_map(|function| function.mentions.iter().cloned())
            .collect();
        all.keys.extend(hints.words.iter().take(40).cloned());
        all
    }

    pub fn add(&mut self, value: &Value) {
        match value {
            Value::Int(number) => self.ints.push(*number),
            Value::Float(number) => {
                self.floats.push(number.get());
                self.ints.push(number.get() as i64);
            }
            Value::Bytes(bytes) => self.add(&Value::text(String::from_utf8_lossy(bytes))),
            Value::Text(text) => match patterns::parse(text) {
                Some(pattern) => self.patterns.push(pattern),
                None if text.is_empty() || text.len() > MAX_WORD_BYTES => {}
                // A short run of signs is often a set of characters.
                None if !text.contains(char::is_alphanumeric) => {
                    self.words.extend(text.chars().map(Into::into).chain([text.clone()]))
                }
                None => self.words.push(text.clone()),
            },
            _ => {}
        }
    }

    /// A constant, or a text that a pattern matches.
    pub fn word(&self, random: &mut Rng) -> Option<String> {
        let place = random.choice(0..self.words.len() + 3 * self.patterns.len())?;
        self.words.get(place).cloned().or_else(|| self.sample(random))
    }

    pub fn sample(&self, random: &mut Rng) -> Option<String> {
        random.choice(&self.patterns).map(|pattern| patterns::sample(random, pattern))
    }
}
