//! The parameters in the id of a test's case, as in `test_half[10-5]`.

/// The test's id and the case's parameters. A bracket at the start or after a space belongs to a suite's name or a title.
pub(crate) fn split(id: &str) -> Option<(&str, &str)> {
    let follows_name = |at: &usize| id[..*at].ends_with(|last: char| last.is_alphanumeric() || last == '_');
    let start = id.match_indices('[').map(|(at, _)| at).find(follows_name)?;
    Some((&id[..start], id[start + 1..].strip_suffix(']')?))
}

/// Whether two ids have the same parameters, apart from the row's position. pytest names an object by its argument and
/// that position, as in `error3`, so a new row renumbers those below it.
pub(crate) fn are_alike(one: &str, other: &str) -> bool {
    fn words(id: &str) -> Vec<&str> {
        let without_position = |word| {
            Some(str::trim_end_matches(word, char::is_numeric))
                .filter(|name| name.starts_with(char::is_alphabetic))
                .unwrap_or(word)
        };
        split(id).into_iter().flat_map(|(_, parameters)| parameters.split('-')).map(without_position).collect()
    }
    words(one) == words(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renumbered_row_is_alike_and_another_value_is_not() {
        assert!(are_alike("a.py::test[3.1-error1]", "b.py::test[3.1-error8]") && are_alike("a.py::test", "b.py::test"));
        assert!(!are_alike("a.py::test[3.1-error1]", "a.py::test[3.2-error1]"));
    }
}
