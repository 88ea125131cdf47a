//! Files of variables, such as `.env`.

use proofbox_report::Files;
use proofbox_syntax::pattern;

use super::command::{Variables, unquote};

/// What projects add to the name of an untracked file to name the sample from which developers copy it.
const SAMPLES: [&str; 9] = ["", ".example", ".sample", ".dist", "-dist", "-example", ".template", ".ci", ".test"];

/// The variables of a file, or else of its sample.
pub(super) fn read(files: &dyn Files, path: &str) -> Variables {
    let text = SAMPLES.iter().find_map(|ending| files.text(&format!("{path}{ending}"))).unwrap_or_default();
    let assignment =
        pattern!(r#"(?m)^[ \t]*(?:export +)?(\w+)=("[^"\n]*"|'[^'\n]*'|[^\r\n]*?)(?:[ \t]+#.*)?[ \t\r]*$"#);
    let value = |value: &str| if value.starts_with(['"', '\'']) { unquote(value) } else { value.to_owned() };
    assignment.captures_iter(&text).map(|found| (found[1].to_owned(), value(&found[2]))).collect()
}
