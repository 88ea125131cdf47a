//! Finds the credentials that a change adds, and keeps them out of everything that is stored or shown.

use std::collections::{BTreeSet, HashSet};

use proofbox_judge::StaticFinding;
use proofbox_report::text::line_at;
use proofbox_report::{Kind, is_credential_file, is_private_file};

use crate::pattern::Pattern;
use crate::{data, harness, pattern};

/// Tools shorten long values, so any fragment of this length gives part of a secret away.
const MIN_FRAGMENT_BYTES: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Secrets {
    fragments: HashSet<Vec<u8>>,
}

fn found_in<'a>(path: &str, text: &'a str) -> Vec<(&'static str, regex::Match<'a>)> {
    // Patterns are slow to compile, so their classes are ASCII, and each is tried only if one of its keywords occurs.
    let formats = [
        ("an AWS access key", "akia asia", pattern!(r"(?-u:\b)((?:AKIA|ASIA)[A-Z0-9]{16})(?-u:\b)")),
        (
            "a GitHub token",
            "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_",
            pattern!(r"(?-u:\b)(?:gh[pousr]_|github_pat_)([[:word:]]{30,})"),
        ),
        ("a GitLab token", "glpat-", pattern!(r"(?-u:\b)glpat-([[:word:]-]{20,})")),
        (
            "a Slack token",
            "xox hooks.slack",
            pattern!(r"(?-u:\b)(?:xox[abprs]-|hooks\.slack\.com/services/)([[:word:]/-]{20,})"),
        ),
        ("a proofbox key", "pbx_", pattern!(r"(?-u:\b)pbx_([0-9a-f]{64})")),
        ("a Stripe key", "k_live_", pattern!(r"(?-u:\b)[sr]k_live_([[:word:]]{16,})")),
        ("a model provider's key", "sk- hf_", pattern!(r"(?-u:\b)(?:sk-(?:ant-|proj-)?|hf_)([[:word:]-]{32,})")),
        ("a Google API key", "aiza", pattern!(r"(?-u:\b)AIza([[:word:]-]{35})")),
        (
            "a package registry's token",
            "npm_ pypi-age",
            pattern!(r"(?-u:\b)(?:npm_|pypi-AgE)([A-Za-z0-9][A-Za-z0-9_-]{35,})"),
        ),
        (
            "a private key",
            "-----begin",
            pattern!(
                r#"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----((?:[\sA-Za-z0-9+/=:,"'-]|\\n){40,}?)(?:-----END|\z)"#
            ),
        ),
    ];
    // Tests are full of made-up passwords, so these two apply outside them only.
    let guesses = [
        ("a password in a URL", "://", pattern!(r"://[^\s:/@]+:([^\s:/@${}<>%]{12,})@")),
        (
            "a password or key",
            "secret passw token key",
            pattern!(
                r#"(?i)(?:secret|passw(?:or)?d|token|api_?key|access_?key|private_?key)[[:word:]]*["']?\s*(?::=|[:=])\s*["']?([A-Za-z0-9+/_!-]{20,}={0,2})(?:["'\s]|\z)"#
            ),
        ),
    ];
    // In a credential file, even a weak password is a real one.
    let private = (is_credential_file(path.as_ref()) && !harness::is_harness(path)).then(|| {
        let name = pattern!(
            r#"(?im)^[[:word:] /.:@-]*(?:secret|pass(?:word|wd|phrase)?|pwd?|token|key|_auth|credentials?)(?:_[[:word:]]*)?\s*=[ \t]*["']?([^\s"'$<]{6,})"#
        );
        ("a password or key", "=", name)
    });
    let lower = text.to_ascii_lowercase();
    let matches = |(what, words, format): (&'static str, &str, &'static Pattern)| {
        let found = words.split(' ').any(|word| lower.contains(word)).then(|| format.captures_iter(text));
        found.into_iter().flatten().filter_map(move |found| Some((what, found.get(1)?)))
    };
    let guessed = guesses
        .into_iter()
        .filter(|_| !harness::is_harness(path) && !data::is_lock(path))
        .flat_map(matches)
        .filter(|(_, value)| looks_random(value.as_str()));
    let is_real = |value: &str| {
        !pattern!(r"(?i)example|placeholder|x{6}|your[_-]|redacted").is_match(value)
            && value.bytes().collect::<BTreeSet<_>>().len() > 5
    };
    formats
        .into_iter()
        .chain(private)
        .flat_map(matches)
        .chain(guessed)
        .filter(|(_, value)| is_real(value.as_str()))
        .collect()
}

/// Names and words change between letters, capitals and digits seldom; random text does so all the time.
fn looks_random(value: &str) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = value.as_bytes().windows(2).filter(|pair| class(&pair[0]) != class(&pair[1])).count();
    value.bytes().any(|byte| byte.is_ascii_digit()) && changes * 3 >= value.len()
}

/// A credential that a file has gained.
pub struct Added {
    /// For a sentence: "what looks like a GitHub token".
    pub what: String,
    pub line: Option<u32>,
}

/// The credentials in `new` that `old` lacks, one for each line. `old` is `None` for a new file.
pub fn added(path: &str, old: Option<&str>, new: &str) -> Vec<Added> {
    let known: BTreeSet<&str> =
        found_in(path, old.unwrap_or_default()).iter().map(|(_, value)| value.as_str()).collect();
    let mut lines = BTreeSet::new();
    let found = found_in(path, new).into_iter().filter(|(_, value)| !known.contains(value.as_str()));
    let mut added: Vec<Added> = found
        .map(|(what, value)| Added { what: format!("what looks like {what}"), line: Some(line_at(new, value.start())) })
        .filter(|added| lines.insert(added.line))
        .collect();
    let is_new_private_file = old.is_none() && is_private_file(path.as_ref()) && !harness::is_harness(path);
    if added.is_empty() && is_new_private_file && !new.trim().is_empty() {
        added.push(Added { what: "a file that is named like one machine's credentials".into(), line: None });
    }
    added
}

impl Secrets {
    pub fn learn(&mut self, path: &str, text: &str) {
        for (_, value) in found_in(path, text) {
            let fragments = value
                .as_str()
                .as_bytes()
                .windows(MIN_FRAGMENT_BYTES)
                .filter(|fragment| !fragment.iter().any(u8::is_ascii_whitespace));
            self.fragments.extend(fragments.map(<[u8]>::to_vec));
        }
    }

    /// Learns the secrets in both versions of a file, and reports those that only the new one has. Whatever gets
    /// hidden must be reported, or a change could pass code off as a secret to blank it out.
    pub fn scan(&mut self, path: &str, old: &str, new: &str) -> Vec<StaticFinding> {
        self.learn(path, old);
        self.learn(path, new);
        let static_finding = |Added { what, line }| StaticFinding {
            kind: Kind::Secret,
            message: format!("the change adds {what}"),
            path: path.to_owned(),
            line,
            detail: None,
        };
        added(path, Some(old).filter(|old| !old.is_empty()), new).into_iter().map(static_finding).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.fragments.is_empty()
    }

    pub fn redacted(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        self.redact(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Overwrites every part of a known secret with `*`. The length stays, and so does the validity of JSON.
    pub fn redact(&self, bytes: &mut [u8]) {
        if self.fragments.is_empty() {
            return;
        }
        let places: Vec<usize> = bytes
            .windows(MIN_FRAGMENT_BYTES)
            .enumerate()
            .filter(|(_, fragment)| self.fragments.contains(*fragment))
            .map(|(place, _)| place)
            .collect();
        for place in places {
            let escaped = place > 0 && bytes[place - 1] == b'\\';
            bytes[place + usize::from(escaped)..place + MIN_FRAGMENT_BYTES]
                .iter_mut()
                .filter(|byte| byte.is_ascii_alphanumeric())
                .for_each(|byte| *byte = b'*');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_secrets_are_found_and_even_parts_of_them_are_hidden() {
        let random = "q7Zr2Lm9Xc4Vb8Nk3Hs6Jd1Fg5Tw0Yp2Ua7E";
        for text in [format!("a = 'ghp_{random}'"), format!("API_KEY={random}"), format!("url: db://me:{random}@host")]
        {
            let mut secrets = Secrets::default();
            assert_eq!(secrets.scan("settings.py", "", &format!("\n{text}"))[0].line, Some(2), "{text}");
            assert!(secrets.scan("settings.py", &text, &text).is_empty());
            let mut said = format!("assert '{}...' == 1", &random[..10]).into_bytes();
            secrets.redact(&mut said);
            assert_eq!(said, b"assert '**********...' == 1");
        }
    }

    #[test]
    fn code_cannot_be_hidden_quietly() {
        let old = "require_admin_session(user)";
        assert_eq!(Secrets::default().scan("a.py", old, "# sk_live_require_admin_session").len(), 1);
    }

    #[test]
    fn a_weak_password_counts_only_in_a_private_file() {
        let found = |path| Secrets::default().scan(path, "", "PORT=8000\nDB_PASSWORD=hunter2\n").len();
        assert_eq!([".env", "app/.env.local", ".env.example", "tests/.env"].map(found), [1, 1, 0, 0]);
        for (path, text) in [(".env.production", "DB_PASS=hunter2"), (".npmrc", "//host/:_authToken=hunter2")] {
            assert_eq!(added(path, Some("a=b"), text).len(), 1, "{text}");
        }
        assert!(added(".env.test", None, "PASSIVE=always\nKEYBOARD=dvorak\nTOKEN=${TOKEN}").is_empty());
    }

    #[test]
    fn a_new_private_file_counts_whatever_it_holds() {
        assert_eq!([None, Some("A=1")].map(|old| added(".env", old, "MAILER=abc").len()), [1, 0]);
    }

    #[test]
    fn names_and_placeholders_are_no_secrets() {
        for text in [
            "token = read_the_token_from_somewhere_v2",
            "AKIAIOSFODNN7EXAMPLE",
            "password: ${DATABASE_PASSWORD_FOR_2024}",
            "sk-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        ] {
            assert!(Secrets::default().scan("a.py", "", text).is_empty(), "{text}");
        }
    }
}
