//! The parameters in the id of a test's case, as in `test_half[10-5]`.

/// The test's id and the case's parameters. A bracket at the start or after a space belongs to a suite's name or a title.
pub(crate) fn split(id: &str) -> Option<(&str, &str)> {
    let follows_name = |at: &usize| id[..*at].ends_with(|last: char| last.is_alphanumeric() || last == '_');
    let start = id.match_indices('[').map(|(at, _)| at).find(follows_name)?;
    Some((&id[..start], id[start + 1..].strip_suffix(']')?))
}
