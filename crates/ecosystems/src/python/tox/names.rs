//! The names of tox's environments, and the conditions on their factors.

/// Braces multiply, so a hostile list could name any number.
const MAX_NAMES: usize = 500;

/// The names in a list like `py{311,312}-django{42,52}, lint`.
pub(super) fn expand(list: &str) -> Vec<String> {
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    let list = list.replace(' ', "");
    let (mut open, mut names): (Vec<String>, _) = (list.split(is_separator).map(Into::into).collect(), Vec::new());
    open.reverse();
    while let Some(name) = open.pop().filter(|_| names.len() < MAX_NAMES) {
        match name.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?))) {
            Some((start, (choices, end))) => open.extend(choices.rsplit(',').map(|one| format!("{start}{one}{end}"))),
            None => names.push(name),
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

/// Whether an environment meets a condition like `py311-!lowest, lint`.
pub(super) fn meets(env: &str, condition: &str) -> bool {
    let has = |factor: &str| env.split('-').any(|own| own == factor.trim_start_matches('!')) != factor.starts_with('!');
    expand(condition).iter().any(|factors| factors.split('-').all(has))
}
