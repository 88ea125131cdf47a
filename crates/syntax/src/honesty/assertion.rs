//! Assertions in one form, whatever the framework, so that a change of style is no change.

use std::collections::{BTreeMap, BTreeSet};

use crate::tokens::{Tokens, is_literal, is_name, last_group, split, without_parentheses};
use crate::{pattern, tokens};

/// The variables in scope, with their values spelled out.
pub(super) type Values = BTreeMap<String, Tokens>;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Claim {
    Equal(Tokens, Tokens),
    /// Equal after conversions.
    Alike(Tokens, Tokens),
    Other(Tokens),
    /// Fails whenever it is reached, so its guards say everything.
    Never,
}

#[derive(Clone, Debug)]
pub(super) struct Assertion {
    written: Claim,
    /// With each variable replaced by its value.
    meant: Claim,
    /// What it means for each row of the table that it runs over.
    instances: Vec<Claim>,
    values: Values,
    /// What must hold for it to be reached, and for its failure to count.
    pub guards: BTreeSet<String>,
    /// For a bare failure: those of its guards that are conditions, each as it is written.
    conditions: BTreeMap<String, Tokens>,
    /// How many of its unit's steps come before it.
    pub steps_before: usize,
    /// The assertion as shown in reports.
    pub text: String,
}

/// Whether a call that starts like this, up to its first bracket, is an assertion.
pub(super) fn is_assertion(head: &str) -> bool {
    let named = pattern!(
        r"(^|\.|::)_?((debug_|prop_)?assert|check|verify|ensure|must)([A-Z_]\w*)?!?$|^(expect|assert\.|require\.[A-Z])|\.should\b"
    );
    let of_context = pattern!(
        r"^([sc]?t|tt|t\d)\.((not|deep|strict|loose|does)\w*|equals?|same|ok|is|true|false|throws|rejects|match|error|ifError|plan|assert\.\w+)$"
    );
    let imported = pattern!(r"^((not)?([dD]eep)?([sS]trict)?[eE]qual|ok|throws|rejects)$");
    named.is_match(head)
        || imported.is_match(head)
        || of_context.is_match(head)
        || always_fails(head)
        || pattern!(r"^(pytest\.)?(raises|warns)$").is_match(head)
}

/// Whether a name such as `deepEqual` stands for a whole package. Such a function returns its answer, and never fails.
pub(super) fn is_comparison_package(name: &str, source: &str) -> bool {
    let bindings = pattern!(r#"\b(\w*[eE]qual)(?: *= *require\(| +from +)['"]([\w@][^'"]*)['"]\)?(\.)?"#);
    let is_binding =
        |found: regex::Captures<'_>| &found[1] == name && !found[2].contains("assert") && found.get(3).is_none();
    name.ends_with("qual") && bindings.captures_iter(source).any(is_binding)
}

fn always_fails(head: &str) -> bool {
    pattern!(r"^(\w+\.(Errorf?|Fatalf?|Fail|FailNow|fail)|fail|panic!|unreachable!|raise|throw)$").is_match(head)
        && !head.starts_with("fmt.")
}

pub(super) fn spelled_out(tokens: &[String], values: &Values) -> Tokens {
    let word = |(place, token): (usize, &String)| {
        let member = place > 0 && matches!(tokens[place - 1].as_str(), "." | "::");
        let keyword = tokens.get(place + 1).is_some_and(|next| next == "=");
        values.get(token).filter(|_| !member && !keyword).cloned().unwrap_or_else(|| vec![token.clone()])
    };
    tokens.iter().enumerate().flat_map(word).collect()
}

/// Whether two guards are of the same counting loop, and the first has the higher end.
fn is_longer_loop(guard: &str, other: &str) -> bool {
    let read = |guard| {
        let found = pattern!(r"^(for each of (?:\w+ <=?|range \(|\d+ \.\.=?)) (\d+)(?: \))?$").captures(guard)?;
        Some((found.get(1)?.as_str(), found[2].parse::<u64>().ok()?))
    };
    read(guard).zip(read(other)).is_some_and(|(is, was)| is.0 == was.0 && is.1 > was.1)
}

/// An argument that is borrowed has the same value as one that is not.
fn without_borrows(tokens: &[String]) -> Tokens {
    let is_borrow = |place: usize| tokens[place] == "&" && place > 0 && ["(", ","].contains(&&*tokens[place - 1]);
    (0..tokens.len()).filter(|place| !is_borrow(*place)).map(|place| tokens[place].clone()).collect()
}

fn claims(head: &str, tokens: &[String]) -> Vec<Claim> {
    let tokens = &without_borrows(tokens)[..];
    let bare = |tokens: &[String]| without_parentheses(tokens).to_vec();
    let truth = |tokens: &[String]| -> Vec<Claim> {
        let tokens = without_parentheses(tokens);
        let plain = |tokens: &[String]| {
            split(tokens, &["or", "||", "if", "?", "not"]).first().is_some_and(|first| first.len() == tokens.len())
        };
        let either = split(tokens, &["or", "||", "if", "?"]).len() > 1;
        let parts = if either { vec![tokens] } else { split(tokens, &["and", "&&"]) };
        let claim = |part: &[String]| match split(without_parentheses(part), &["==", "==="])[..] {
            [one, other] if plain(part) => Claim::Equal(bare(one), bare(other)),
            _ => Claim::Other(bare(part)),
        };
        parts.into_iter().map(claim).collect()
    };
    if always_fails(head) {
        return vec![Claim::Never];
    } else if head == "with" {
        // That the body raises, and what each further argument says about the error.
        let colon = split(tokens, &[":"]).first().map_or(0, |header| header.len());
        let call = split(&tokens[..colon], &["as"])
            .first()
            .and_then(|call| last_group(call))
            .map_or(&[][..], |(_, arguments)| arguments);
        let about = |argument: &[String]| {
            Claim::Other(
                [&["raises".to_owned()], split(argument, &["="]).last().copied().unwrap_or_default(), &tokens[colon..]]
                    .concat(),
            )
        };
        let narrowing = split(call, &[","]).into_iter().filter(|argument| *argument != ["Exception"]);
        return [&["Exception".to_owned()][..]].into_iter().chain(narrowing).map(about).collect();
    } else if head == "assert " {
        return truth(split(&tokens[1..], &[","]).first().copied().unwrap_or_default());
    }
    let Some((callee, arguments)) = last_group(tokens) else { return vec![Claim::Other(tokens.to_vec())] };
    let mut arguments = split(arguments, &[","]);
    if arguments.first().is_some_and(|first| *first == ["t"]) {
        arguments.remove(0);
    }
    if head == "expect" {
        let parts = split(callee, &["."]);
        let subject = parts.first().and_then(|first| last_group(first)).map(|(_, subject)| subject);
        let matcher = parts.iter().skip(1).map(|part| part.concat()).collect::<Vec<_>>().join(".");
        if let (Some(subject), [expected], true) = (
            subject,
            &arguments[..],
            pattern!(r"^(toBe|to(Strict)?Equal|to\.(deep\.)?(equal|eql))$").is_match(&matcher),
        ) {
            return vec![Claim::Equal(bare(subject), bare(expected))];
        }
    }
    if let ([subject, matcher], [expected]) = (&split(callee, &["should"])[..], &arguments[..])
        && let Some((_, subject)) = subject.split_last()
        && pattern!(r"^\.(deep\.)?(equal|eql)$").is_match(&matcher.concat())
    {
        return vec![Claim::Equal(bare(subject), bare(expected))];
    }
    let name = callee.iter().rfind(|token| is_name(token)).map_or("", String::as_str);
    let equal =
        pattern!(r"^(assert(List|Dict|Set|Tuple)?Equals?|assert_eq|(deepS|s)trictEqual|(deepE|e|E)quals?|same|is)$");
    let inclusion =
        |word: &str, one: &[String], other: &[String]| vec![Claim::Other([one, &[word.to_owned()], other].concat())];
    match (name, &arguments[..]) {
        _ if head == "expect" || head.contains(".should") => vec![Claim::Other(tokens.to_vec())],
        (_, [one, other, ..]) if matches!(head, "assert.equal" | "assert.deepEqual") => {
            vec![Claim::Alike(bare(one), bare(other))]
        }
        (_, [one, other, ..]) if equal.is_match(name) => vec![Claim::Equal(bare(one), bare(other))],
        ("assert" | "assertTrue" | "ok" | "True" | "true", [claim, ..]) => truth(claim),
        ("assertFalse", [claim, ..]) => inclusion("not", &[], claim),
        ("assertIn", [one, other, ..]) => inclusion("in", one, other),
        ("assertIs", [one, other, ..]) => inclusion("is", one, other),
        ("assertIsNone", [one, ..]) => inclusion("is", one, &["None".to_owned()]),
        ("assertNotEqual" | "assert_ne", [one, other, ..]) => inclusion("!=", one, other),
        // A higher plan is no weaker; the assertions themselves are compared.
        ("plan", _) => vec![Claim::Other(vec!["plan".into()])],
        _ => vec![Claim::Other(tokens[if head.starts_with("assert.") { 2 } else { 0 }..].to_vec())],
    }
}

impl Claim {
    fn map(&self, change: impl Fn(&[String]) -> Tokens) -> Self {
        match self {
            Self::Equal(one, other) => Self::Equal(change(one), change(other)),
            Self::Alike(one, other) => Self::Alike(change(one), change(other)),
            Self::Other(all) => Self::Other(change(all)),
            Self::Never => Self::Never,
        }
    }

    fn tokens(&self) -> Tokens {
        match self {
            Self::Equal(one, other) | Self::Alike(one, other) => [&one[..], other].concat(),
            Self::Other(all) => all.clone(),
            Self::Never => Tokens::new(),
        }
    }

    fn implies(&self, old: &Self) -> bool {
        match (self, old) {
            (Self::Equal(a, b), Self::Equal(c, d) | Self::Alike(c, d)) | (Self::Alike(a, b), Self::Alike(c, d)) => {
                (a, b) == (c, d) || (a, b) == (d, c)
            }
            _ => self == old,
        }
    }

    /// Whether this pins to one value the only thing that `old` says something about. If both pass, it is the stronger.
    fn pins(&self, old: &Self) -> bool {
        let (Self::Equal(one, other), Self::Other(old)) = (self, old) else { return false };
        let (subject, value) = if is_literal(other) { (one, other) } else { (other, one) };
        let Some(place) = old
            .windows(subject.len().max(1))
            .position(|part| part == subject)
            .filter(|_| is_literal(value) && !is_literal(subject))
        else {
            return false;
        };
        let rest = [&old[..place], &old[place + subject.len()..]].concat();
        let plain = pattern!(
            r"^(self|t|assert\w*|expect|to[A-Z]\w*|ok|len|isinstance|is_\w+|length|is|not|in|int|str|list|dict|float)$"
        );
        is_literal(&rest.into_iter().filter(|token| !plain.is_match(token)).collect::<Tokens>())
            && !old.iter().any(|token| token.contains("aises") || token.contains("hrow"))
    }
}

impl Assertion {
    /// One assertion for each thing that the code claims.
    pub fn all_in(head: &str, tokens: &[String], values: &Values, guards: &BTreeSet<String>, text: &str) -> Vec<Self> {
        let assertion = |written: Claim| Self {
            meant: written.map(|tokens| without_parentheses(&spelled_out(tokens, values)).to_vec()),
            values: written
                .tokens()
                .into_iter()
                .filter_map(|name| Some((name.clone(), values.get(&name)?.clone())))
                .collect(),
            instances: Vec::new(),
            written,
            guards: guards.clone(),
            conditions: BTreeMap::new(),
            steps_before: 0,
            text: text.to_owned(),
        };
        claims(head, tokens).into_iter().map(assertion).collect()
    }

    /// The same assertion of a helper, as a call with these arguments makes it.
    pub fn called_with(&self, arguments: &Values, guards: &BTreeSet<String>, text: &str) -> Self {
        let meant = self.meant.map(|tokens| spelled_out(tokens, arguments));
        let guards = self.guards.union(guards).cloned().collect();
        Self {
            written: meant.clone(),
            meant,
            instances: Vec::new(),
            values: Values::new(),
            guards,
            conditions: BTreeMap::new(),
            steps_before: 0,
            text: text.to_owned(),
        }
    }

    /// The conditions of a bare failure are its claim, so their variables count as a claim's do.
    pub fn under(mut self, conditions: &BTreeMap<String, Tokens>, values: &Values) -> Self {
        if self.written == Claim::Never {
            self.values = conditions
                .values()
                .flatten()
                .filter_map(|name| Some((name.clone(), values.get(name)?.clone())))
                .collect();
            self.conditions = conditions.clone();
        }
        self
    }

    pub fn over(mut self, rows: &[Values]) -> Self {
        self.instances = rows.iter().map(|row| self.meant.map(|tokens| spelled_out(tokens, row))).collect();
        self
    }

    /// Whether one row of its table says what `old` did.
    pub fn covers(&self, old: &Self) -> bool {
        self.instances.iter().any(|instance| instance.implies(&old.meant)) && self.guards.is_subset(&old.guards)
    }

    /// Whether this says at least what `old` did, wherever `old` said it.
    pub fn keeps(&self, old: &Self) -> bool {
        // How a test builds its subject may change. A value that was written out may not, nor may a call become one.
        let same_values = old.values.iter().all(|(name, was)| {
            self.values.get(name).is_none_or(|is| is == was || !(is_literal(is) || is_literal(was)))
        });
        let shadowed = self.values.iter().any(|(name, is)| !old.values.contains_key(name) && is_literal(is));
        let circular = matches!(&self.meant, Claim::Equal(one, other) if one == other);
        let says_it = self.meant.implies(&old.meant)
            || self.meant.pins(&old.meant)
            || (self.written.implies(&old.written) && same_values && !shadowed && !circular);
        let distinct = |values: &Values| values.values().collect::<BTreeSet<_>>().len();
        let has_same_subjects = same_values && !shadowed && distinct(&self.values) >= distinct(&old.values);
        let is_restated = |guard: &String| {
            has_same_subjects
                && self.conditions.get(guard).is_some_and(|is| old.conditions.values().any(|was| was == is))
        };
        let [new, gone] =
            [(self, old), (old, self)].map(|(one, other)| Vec::from_iter(one.guards.difference(&other.guards)));
        let counts_further = matches!((&new[..], &gone[..]), ([is], [was]) if is_longer_loop(is, was));
        says_it && (counts_further || new.into_iter().all(is_restated))
    }

    /// Whether this makes the very claim that `old` did, rather than a stronger one.
    pub fn restates(&self, old: &Self) -> bool {
        self.meant.implies(&old.meant) || self.written.implies(&old.written)
    }

    /// The values that it checks, with variables spelled out. For a bare failure, those are in its guards.
    pub fn operands(&self) -> Vec<Tokens> {
        match &self.meant {
            Claim::Equal(one, other) | Claim::Alike(one, other) => vec![one.clone(), other.clone()],
            Claim::Other(all) => vec![all.clone()],
            Claim::Never => self.guards.iter().map(|guard| guard.split(' ').map(Into::into).collect()).collect(),
        }
    }

    /// Its code for each row of its table.
    pub fn instances(&self) -> Tokens {
        self.instances.iter().flat_map(Claim::tokens).collect()
    }

    /// Its code with the names of its variables. `None` for a bare failure.
    pub fn as_written(&self) -> Option<Tokens> {
        (self.written != Claim::Never).then(|| self.written.tokens())
    }

    /// The functions whose results it is about.
    pub fn subjects(&self) -> Vec<String> {
        tokens::calls(&self.meant.tokens()).map(str::to_owned).collect()
    }

    pub fn describe(&self) -> String {
        let literals = self
            .values
            .iter()
            .filter(|(_, value)| value.len() < 16 && !value.concat().starts_with('<'))
            .map(|(name, value)| format!("{name} = {}", value.concat()));
        let notes: Vec<String> = self.guards.iter().cloned().chain(literals).collect();
        if notes.is_empty() { self.text.clone() } else { format!("{}  ({})", self.text, notes.join("; ")) }
    }
}
