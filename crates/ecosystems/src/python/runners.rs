//! pytest and unittest, which both report through the hook in `reporters`.

use std::collections::BTreeMap;

use proofbox_syntax::pattern;

use super::places::VENVS;
use crate::formats::events::EventRunner;
use crate::shell::quote;
use crate::traits::ecosystem::TestSetup;

pub(super) const PYTEST: EventRunner = EventRunner { name: "pytest", report_kind: "pytest.jsonl", chooses_tests: true };
pub(super) const UNITTEST: EventRunner =
    EventRunner { name: "unittest", report_kind: "unittest.jsonl", chooses_tests: true };

/// Loads the Python hook even when a command sets its own `PYTHONPATH`. The hook says why it is not imported.
const PYTHON_PATH_FILE: &str = "import os, importlib.machinery; \
    hook = importlib.machinery.SourceFileLoader('', '/proofbox/tools/python/proofbox_hook.py'); \
    os.path.exists(hook.path) and \
    exec(compile(hook.get_data(hook.path), '<proofbox_hook>', 'exec'), {'__name__': 'proofbox_hook'})";

/// Not 0, which turns Python's hash randomisation off, nor another seed that a project is likely to choose.
const FIRST_HASH_SEED: usize = 1_000_003;

/// Loads the hook outside virtual environments, from the user's own packages.
pub(super) fn home_files() -> impl Iterator<Item = (String, String)> {
    (6..=20).map(|minor| {
        (format!(".local/lib/python3.{minor}/site-packages/proofbox.pth"), format!("{PYTHON_PATH_FILE}\n"))
    })
}

pub(super) fn attach(setup: &mut TestSetup<'_>) {
    add_hash_seed(&mut setup.env, setup.round);
    for script in setup.drivers.iter().chain(setup.parts) {
        for name in python_variables_with_default(script).filter(|name| !setup.suite.env.contains_key(*name)) {
            setup.env.remove(name);
        }
    }
    setup.prelude += &format!(
        "for venv in {VENVS}; do [ -f \"$venv/pyvenv.cfg\" ] || continue\n\
            for site in \"$venv\"/lib/py*3*/site-packages; do [ -d \"$site\" ] && echo {} >\"$site/proofbox.pth\"; done\n\
            done\n",
        quote(PYTHON_PATH_FILE)
    );
}

/// Gives the nth run of the base and of the change the same hash seed, unless the project sets one, because tests
/// that are made from a set would otherwise have other ids on each side. The reporter removes it for child processes.
fn add_hash_seed(env: &mut BTreeMap<String, String>, round: usize) {
    if !env.contains_key("PYTHONHASHSEED") {
        let seed = (FIRST_HASH_SEED + round).to_string();
        env.extend(["PYTHONHASHSEED", "PROOFBOX_HASH_SEED"].map(|name| (name.to_owned(), seed.clone())));
    }
}

/// The variables that a script or a makefile sets only if they are unset, so that one of proofbox's would win.
fn python_variables_with_default(script: &str) -> impl Iterator<Item = &str> {
    let default = pattern!(r"\b(PYTHON(?:PATH|HASHSEED))\s*\?=|\$\{(PYTHON(?:PATH|HASHSEED)):?[-=][^}]");
    default.captures_iter(script).map(|found| found.extract::<1>().1[0])
}
