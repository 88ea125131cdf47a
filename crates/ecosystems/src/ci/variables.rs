//! Which of a job's variables a sandbox gets, and how a shell would fill them in.

use proofbox_syntax::pattern;

use super::command::Variables;
use crate::mounts::WORK;

/// Fills in `$NAME`, `${NAME}`, `${NAME:-default}` and `${NAME:=default}`. A variable that is not known stays as it is.
pub(super) fn expand(text: &str, known: &Variables) -> String {
    let value = |found: &regex::Captures<'_>| {
        let name = found.get(1).or(found.get(3)).map_or("", |name| name.as_str());
        let own = match name {
            "GITHUB_WORKSPACE" | "CI_PROJECT_DIR" => Some(WORK),
            "RUNNER_TEMP" => Some("/tmp"),
            "PYTHON" if !known.contains_key(name) => Some("python"),
            "PIP" if !known.contains_key(name) => Some("pip"),
            _ => known.get(name).map(String::as_str),
        };
        own.or(found.get(2).map(|default| default.as_str())).unwrap_or(&found[0]).to_owned()
    };
    pattern!(r"\$\{(\w+)(?::?[-=]([^{}]*)|:?\?[^{}]*)?\}|\$(\w+)").replace_all(text, value).into_owned()
}

/// Leaves out what only suits the CI's own machine: its folders, caches, registries and colours.
pub(super) fn for_sandbox(env: &Variables) -> Variables {
    let of_machine = pattern!(
        r"(?i)^(PATH|HOME|PREFIX|CI|TERM|SHELL|TMPDIR|JAVA_HOME|BUNDLE_PATH|VIRTUAL_ENV|GO(PATH|BIN|ROOT|PROXY|CACHE|MODCACHE|TOOLCHAIN|OS|ARCH|SUMDB)|RUSTC_\w+|(PROOFBOX|LD|PIP|PIPENV|UV|POETRY|PDM|HATCH|TOX|NPM|YARN|PNPM|COREPACK|CARGO|RUSTUP|SCCACHE|DOCKER|COMPOSE|GIT|GITHUB|GH|ACTIONS|CODECOV|COVERALLS|COVERAGE|XDG|PRE_COMMIT|MAVEN|GRADLE|COMPOSER|GEM)_\w+|TOXENV|\w*(COLORS?|COLOR_FORCE|_PROXY)|(PYTHON|NODE|GO|RUST)_?VERSION)$"
    );
    let adapted = |(name, value): (&String, &String)| {
        let value = match name.as_str() {
            // The markers cause warnings, as does a newer compiler.
            "RUSTFLAGS" | "RUSTDOCFLAGS" => {
                Some(pattern!(r"(-D|--deny)[ =]?\w+").replace_all(value, "").trim().to_owned())
                    .filter(|rest| !rest.is_empty())
            }
            // Setup would leave out the test runner.
            "NODE_ENV" if value == "production" => None,
            // The sandbox has PostgreSQL's programs on `PATH`, wherever they are installed.
            _ => Some(pattern!(r"^/usr/lib/postgresql/\d+/bin/(\w)").replace(value, "$1").into_owned())
                .filter(|value| !of_machine.is_match(name) && !value.contains('\0')),
        };
        Some((name.clone(), value?)).filter(|_| pattern!(r"^[A-Za-z_]\w*$").is_match(name))
    };
    env.iter().filter_map(adapted).collect()
}

/// Those of a linter's variables that can alter what it finds. The project's own programs may read any.
pub(super) fn for_linter<'a>(command: &str, env: &'a Variables) -> impl Iterator<Item = (&'a String, &'a String)> {
    let runs_project = pattern!(r"\.py\b|\bbuild\b").is_match(command);
    let is_setting = pattern!(r"^(SKIP|DJANGO_\w+|MYPYPATH|PYTHONPATH|NODE_OPTIONS|GOFLAGS)$");
    env.iter().filter(move |(name, _)| runs_project || is_setting.is_match(name))
}
