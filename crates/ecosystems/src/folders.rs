//! What the names of a project's folders mean to the toolchains.

use proofbox_syntax::path::split;

use crate::registry::is_manifest;
use crate::toolchains::all;

/// A leading `*` in `known` matches any beginning.
fn is_named(name: &str, known: &str) -> bool {
    known.strip_prefix('*').map_or(name == known, |ending| name.ends_with(ending))
}

/// Folders of downloads, and of caches that notice a change by themselves. They are never cleared or copied.
pub fn kept() -> impl Iterator<Item = &'static str> {
    all(|toolchain| toolchain.kept_folders)
}

/// Whether an untracked path stays when the outputs of setup or of a build are cleared. `holds` tells whether it is a
/// folder with an entry of the given name.
pub fn is_kept(path: &str, holds: impl Fn(&str) -> bool) -> bool {
    kept().any(|kept| split(path).1 == kept)
        || all(|toolchain| toolchain.virtual_environments).any(|environment| holds(environment.marker))
        || is_manifest(path)
        || all(|toolchain| toolchain.kept_path_parts).any(|part| path.contains(part))
}

/// The names of folders that tools leave behind, as patterns for `.gitignore`.
pub fn tool_folders() -> impl Iterator<Item = &'static str> {
    all(|toolchain| toolchain.tool_folders)
}

/// Whether tools left a folder behind. `holds` tells whether it has an entry of the given name.
pub fn is_tool_folder(name: &str, holds: impl Fn(&str) -> bool) -> bool {
    tool_folders().any(|known| is_named(name, known)) || all(|toolchain| toolchain.tool_folder_markers).any(holds)
}

/// Whether a file belongs to an installed package.
pub fn is_installed(path: &str) -> bool {
    path.split('/').any(|part| all(|toolchain| toolchain.installed_folders).any(|known| part == known))
}

/// Whether a file is a copy of other people's code.
pub fn is_vendored(path: &str) -> bool {
    path.split('/').any(|part| all(|toolchain| toolchain.vendored).any(|known| is_named(part, known)))
}

/// The expression with which `find` matches these folders, and git's.
pub(crate) fn find_expression(names: impl Iterator<Item = &'static str>) -> String {
    names.chain([".git"]).map(|name| format!("-name {name}")).collect::<Vec<_>>().join(" -o ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_are_known_by_name_or_by_a_marker() {
        let (empty, venv) = (|_: &str| false, |name: &str| name == "pyvenv.cfg");
        assert!(is_tool_folder("till.egg-info", empty) && is_tool_folder("env", venv) && !is_tool_folder("src", empty));
        assert!(is_kept("web/node_modules", empty) && is_kept("env", venv) && is_kept(".pnp.cjs", empty));
        assert!(!is_kept("dist", empty));
        assert!(is_vendored("static/a.min.js") && is_vendored("vendor/a.go") && !is_vendored("src/vendors.js"));
        assert!(is_installed("lib/site-packages/a.py") && !is_installed("vendor/a.go"));
    }
}
