//! The wrappers and reporters that a sandbox gets. They attach through the environment, so a project's own test
//! command is run as it is written.

use std::collections::BTreeMap;

/// Where a sandbox has the project, these files and the folder for reports. The files name these paths too.
pub const WORK: &str = "/sandbox/work";
pub const TOOLS: &str = "/proofbox/tools";
pub const OUT: &str = "/proofbox/out";

/// Holds a [`crate::Selection`], if not all tests are to run, or not in their own order.
pub const SELECT: &str = "/proofbox/select";
/// Every test run opens this file, which shows whether opened files can be watched on this kernel.
pub const READ_ALWAYS: &str = "/sandbox/home/.proofbox-watched";

macro_rules! tool {
    ($path:literal) => {
        ($path, include_str!(concat!("../tools/", $path)))
    };
    ($path:literal, $source:literal) => {
        ($path, include_str!(concat!("../tools/", $source)))
    };
}

/// Paths below [`TOOLS`], and contents. Those in `bin` are executable.
pub const FILES: &[(&str, &str)] = &[
    tool!("bin/common.sh"),
    tool!("bin/cargo"),
    tool!("bin/go"),
    tool!("bin/node"),
    tool!("bin/tsx", "bin/node"),
    tool!("bin/uv", "bin/provide"),
    tool!("bin/poetry", "bin/provide"),
    tool!("bin/pnpm", "bin/provide"),
    tool!("bin/yarn", "bin/provide"),
    tool!("bin/script-shell"),
    // Coverage tools leave out what lies in a node_modules folder.
    tool!("node_modules/proofbox/canary.cjs", "node/canary.cjs"),
    tool!("node_modules/proofbox/hook.cjs", "node/hook.cjs"),
    tool!("node_modules/proofbox/launchers.cjs", "node/launchers.cjs"),
    tool!("node_modules/proofbox/mocha.cjs", "node/mocha.cjs"),
    tool!("node_modules/proofbox/node-test.cjs", "node/node-test.cjs"),
    tool!("node_modules/proofbox/pnpm.cjs", "node/pnpm.cjs"),
    tool!("node_modules/proofbox/report.cjs", "node/report.cjs"),
    tool!("node_modules/proofbox/script-shell.cjs", "node/script-shell.cjs"),
    tool!("node_modules/proofbox/tape.cjs", "node/tape.cjs"),
    tool!("node_modules/proofbox/vitest.cjs", "node/vitest.cjs"),
    tool!("node/vitest-canary.mjs"),
    tool!("python/proofbox_hook.py"),
    tool!("python/proofbox_local.py"),
    tool!("python/proofbox_pytest.py"),
    tool!("python/proofbox_report.py"),
    tool!("python/proofbox_unittest.py"),
    tool!("python/sitecustomize.py"),
];

/// Loads the Python hook even when a command sets its own `PYTHONPATH`. The hook says why it is not imported.
pub(crate) const PYTHON_PATH_FILE: &str = "import os, importlib.machinery; \
    hook = importlib.machinery.SourceFileLoader('', '/proofbox/tools/python/proofbox_hook.py'); \
    os.path.exists(hook.path) and \
    exec(compile(hook.get_data(hook.path), '<proofbox_hook>', 'exec'), {'__name__': 'proofbox_hook'})";

/// Not 0, which turns Python's hash randomisation off, nor another seed that a project is likely to choose.
const FIRST_HASH_SEED: usize = 1_000_003;

/// Files for the sandbox's home folder.
pub fn home_files() -> impl Iterator<Item = (String, String)> {
    (6..=20).map(|minor| {
        (format!(".local/lib/python3.{minor}/site-packages/proofbox.pth"), format!("{PYTHON_PATH_FILE}\n"))
    })
}

/// For every command.
pub(crate) fn environment() -> BTreeMap<String, String> {
    pairs(&[
        ("CI", "true"),
        ("TZ", "UTC"),
        ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
        ("POETRY_VIRTUALENVS_IN_PROJECT", "true"),
        ("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1"),
        ("npm_config_audit", "false"),
        ("npm_config_fund", "false"),
        ("npm_config_update_notifier", "false"),
        ("COREPACK_ENABLE_DOWNLOAD_PROMPT", "0"),
    ])
}

/// Without network, package managers should use what they have rather than retry.
pub(crate) fn offline_environment() -> BTreeMap<String, String> {
    pairs(&[
        ("PIP_NO_INDEX", "1"),
        ("PIP_FIND_LINKS", crate::python::WHEELS),
        ("UV_OFFLINE", "1"),
        ("CARGO_NET_OFFLINE", "true"),
        ("npm_config_offline", "true"),
        ("GOPROXY", "off"),
    ])
}

/// Switches the reporters on, keeping what the project itself put in the same variables.
pub(crate) fn add_reporting(env: &mut BTreeMap<String, String>) {
    for (name, ours, separator) in [
        ("PYTHONPATH", format!("{TOOLS}/python"), ':'),
        ("NODE_OPTIONS", format!("--require {TOOLS}/node_modules/proofbox/hook.cjs"), ' '),
    ] {
        let value = env.get(name).map_or(ours.clone(), |theirs| format!("{ours}{separator}{theirs}"));
        env.insert(name.into(), value);
    }
    env.insert("PROOFBOX_REPORT".into(), "wanted".into());
    env.insert("PROOFBOX_JUNIT".into(), format!("{OUT}/own.xml"));
}

/// Gives the nth run of the base and of the change the same hash seed, unless the project sets one, because tests
/// that are made from a set would otherwise have other ids on each side. The reporter removes it for child processes.
pub(crate) fn add_hash_seed(env: &mut BTreeMap<String, String>, round: usize) {
    if !env.contains_key("PYTHONHASHSEED") {
        let seed = (FIRST_HASH_SEED + round).to_string();
        env.extend(pairs(&[("PYTHONHASHSEED", &seed), ("PROOFBOX_HASH_SEED", &seed)]));
    }
}

/// The variables that a script or a makefile sets only if they are unset, so that one of proofbox's would win.
pub(crate) fn python_variables_with_default(script: &str) -> impl Iterator<Item = &str> {
    let default = crate::pattern!(r"\b(PYTHON(?:PATH|HASHSEED))\s*\?=|\$\{(PYTHON(?:PATH|HASHSEED)):?[-=][^}]");
    default.captures_iter(script).map(|found| found.extract::<1>().1[0])
}

fn pairs(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
}

pub const LEFT_OUT: &str = ".left-out";
/// The report that holds the files which tests left as evidence.
pub const ARTIFACTS: &str = "artifacts.tar";

/// Prints a tar of the files that match, and that are newer than `mark`. Those that are too large or too many are
/// only listed, in a file whose name ends with [`LEFT_OUT`].
pub fn artifacts_script(globs: &[String], mark: &str) -> String {
    let pattern = |glob: &String| format!("./{}", glob.trim_start_matches("./").replace("**/", "*").replace("**", "*"));
    let paths: Vec<String> =
        globs.iter().map(|glob| format!("-path {}", crate::shell::quote(&pattern(glob)))).collect();
    let skipped = "-name node_modules -o -name .venv -o -name .git";
    let find = format!(r"find . \( {skipped} \) -prune -o -type f -newer {mark} \( {} \)", paths.join(" -o "));
    format!(
        r#"(list=$(mktemp); {find} -size -16384 -print | head -n 200 >"$list"; echo "$list{LEFT_OUT}" >>"$list"
        {find} -print | grep -vxFf "$list" | head -n 20 >"$list{LEFT_OUT}"; tar -cf - -T "$list"; rm -f "$list" "$list{LEFT_OUT}") 2>/dev/null"#
    )
}
