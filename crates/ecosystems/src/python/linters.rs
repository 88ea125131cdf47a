//! What setup installs for a Python project's linters, and proofbox's own check of its wheel.

use proofbox_report::Kind;
use proofbox_syntax::pattern;
use serde_json::Value;

use super::dependencies::prefetch_build_tools;
use super::installs;
use super::requirements::{declared as pinned, name_of};
use crate::ci::declared::Declared;
use crate::lint::Lint;
use crate::project::Project;

/// Each linter in the release that CI or the project names, with the plugins that CI installs beside it.
pub(super) fn packages(project: &Project<'_>, pyproject: &Value, declared: &Declared) -> Vec<String> {
    let of_ci = installs::needs(project, pyproject, &declared.lint_installs).packages;
    let tools = declared.lints.iter().filter_map(|lint| {
        Some(pattern!(r"^(?:cd \S+ && )?(?:\w+=\S* )*([\w-]+)(?: |$)").captures(&lint.text)?[1].to_owned())
    });
    let mut all = Vec::new();
    for tool in tools.filter(|tool| tool != "python" && tool != "make") {
        let exact = of_ci.iter().find(|one| name_of(one) == tool && **one != tool).cloned();
        all.push(exact.or_else(|| pinned(project, pyproject, &tool)).unwrap_or(tool.clone()));
        let is_plugin =
            |name: String| name.starts_with(&format!("{tool}-")) || (tool == "mypy" && name.starts_with("types-"));
        all.extend(of_ci.iter().filter(|one| is_plugin(name_of(one))).cloned());
    }
    all.sort();
    all.dedup();
    all
}

/// The tests import from the work tree, so they cannot tell that a new module is not shipped. Only setuptools needs
/// packages to be listed, and a build of extensions would take too long.
pub(super) fn of_wheel(project: &Project<'_>, pyproject: &Value) -> Option<Lint> {
    let settings = project.text("setup.py") + &project.text("setup.cfg") + &pyproject["tool"]["setuptools"].to_string();
    let lists_modules = pattern!(r"packages|py[-_]modules").is_match(&settings)
        && !pattern!(r"ext[-_]modules|[Cc]ythonize").is_match(&settings);
    lists_modules.then(|| Lint {
        scope: vec![project.dir.into()],
        new_extensions: vec!["py".into()],
        prefetch: Some(prefetch_build_tools(project)),
        ..Lint::own(Kind::Lint, "proofbox-wheel".into())
    })
}
