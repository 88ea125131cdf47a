//! Collects the files that tests and probes leave as evidence.

use crate::folders;
use crate::shell::quote;
use crate::toolchains::all;

pub const LEFT_OUT: &str = ".left-out";

/// The report that holds the files which tests left as evidence.
pub const ARTIFACTS: &str = "artifacts.tar";

/// Prints a tar of the files that match, and that are newer than `mark`. Those that are too large or too many are
/// only listed, in a file whose name ends with [`LEFT_OUT`].
pub fn artifacts_script(globs: &[String], mark: &str) -> String {
    let pattern = |glob: &String| format!("./{}", glob.trim_start_matches("./").replace("**/", "*").replace("**", "*"));
    let paths: Vec<String> = globs.iter().map(|glob| format!("-path {}", quote(&pattern(glob)))).collect();
    let skipped = folders::find_expression(all(|toolchain| toolchain.package_folders));
    let find = format!(r"find . \( {skipped} \) -prune -o -type f -newer {mark} \( {} \)", paths.join(" -o "));
    format!(
        r#"(list=$(mktemp); {find} -size -16384 -print | head -n 200 >"$list"; echo "$list{LEFT_OUT}" >>"$list"
        {find} -print | grep -vxFf "$list" | head -n 20 >"$list{LEFT_OUT}"; tar -cf - -T "$list"; rm -f "$list" "$list{LEFT_OUT}") 2>/dev/null"#
    )
}
