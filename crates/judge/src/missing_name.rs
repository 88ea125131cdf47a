//! Tells a test that fails because something does not exist from one that finds a wrong result.

use std::sync::LazyLock;

use regex::Regex;

use crate::facts::runs::Failure;

/// How languages, programs and servers say that something does not exist.
static MISSING_NAME_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let signs = "(Attribute|Name|Import|ModuleNotFound|Reference)Error|unexpected keyword argument|positional arguments? but\
        |is not a (function|constructor)|is not defined|Cannot find module|not provide an export|No such file|No module named\
        |status is (127|404|405)|(?i:(unrecognized|unknown|unexpected|no such) (argument|option|command|subcommand|flag))|invalid choice";
    Regex::new(signs).expect("the pattern is a constant")
});

pub(crate) fn is_missing_name(failure: &Failure) -> bool {
    MISSING_NAME_ERROR.is_match(&failure.message)
}
