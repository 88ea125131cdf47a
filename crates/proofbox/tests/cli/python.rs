//! pip, uv, Poetry and Pipenv; pytest and unittest; mypy and pyright.

use std::sync::LazyLock;

use crate::support::*;

pub const SETUPTOOLS: &str = "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n";
pub const PROJECT: &str = "[project]\nname = 'till'\nversion = '1'\nrequires-python = '>=3.9'\n";
const PRICE: &str = "def total(prices: list[int]) -> int:\n    return sum(prices)\n";
const TESTS: &str = "\
import pytest
import six  # Only the project's own list of what tests need brings this.

from till import total


@pytest.mark.parametrize('prices, expected', [([], 0), ([1, 2], 3)], ids=['none', 'two words'])
def test_total(prices, expected):
    assert total(prices) == expected
";
const REGRESSED: &[&str] = &["tests/test_till.py::test_total[two words]"];
/// A package to depend on by its path, and a test of it.
const TAX: [(&str, &str); 3] = [
    (
        "vendor/tax/pyproject.toml",
        "[project]\nname = 'tax'\nversion = '1'\ndescription = 'Tax'\n[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n",
    ),
    ("vendor/tax/tax/__init__.py", "RATE = 20\n"),
    ("tests/test_tax.py", "import tax\n\ndef test_rate():\n    assert tax.RATE == 20\n"),
];

pub fn till(pyproject: &str, more: &[(&str, &str)]) -> Repo {
    Repo::new(
        &[&[("pyproject.toml", pyproject), ("src/till/__init__.py", PRICE), ("tests/test_till.py", TESTS)], more]
            .concat(),
    )
}

/// One that is set up already, with further files in a commit of their own.
pub fn warm_till(more: &[(&str, &str)]) -> Repo {
    const SETTINGS: &str =
        "[project.optional-dependencies]\ntests = ['six']\n[tool.pytest.ini_options]\naddopts = '-x'\n";
    static TILL: LazyLock<Repo> = LazyLock::new(|| till(&format!("{SETUPTOOLS}{PROJECT}{SETTINGS}"), &[]).shared());
    let repo = TILL.worktree();
    more.iter().fold(&repo, |repo, (path, text)| repo.write(path, text)).commit();
    repo
}

#[track_caller]
fn notices_a_regression(repo: &Repo) -> Report {
    repo.edit("src/till/__init__.py", "sum(prices)", "len(prices)")
        .check()
        .is("fail")
        .lists("regressed", REGRESSED)
        .lists("still_failing", &[])
}

#[track_caller]
fn notices_the_new_dependency(repo: &Repo) {
    let report = repo
        .edit("src/till/__init__.py", "def total", "import idna\n\n\ndef total")
        .check()
        .is("review")
        .finds("dependency", &["adds idna"]);
    assert_eq!(report.0["tests"]["passed"], 3, "{:#}", report.0);
}

#[test]
fn pytest_with_an_extra() {
    let nested = "import subprocess, sys\n\ndef test_nested(tmp_path):\n    (tmp_path / 'test_x.py').write_text('def test_x(): assert 0')\n    assert subprocess.call([sys.executable, '-m', 'pytest'], cwd=tmp_path) == 1\n";
    let repo = warm_till(&[("tests/test_nested.py", nested)]);
    notices_a_regression(&repo).finds("regression", &["assert 2 == 3", "tests/test_till.py:9"]);

    let report = repo
        .edit("src/till/__init__.py", "def total", "def sum_of")
        .check()
        .is("fail")
        .finds("regression", &["cannot import name 'total'"]);
    assert_eq!(report.0["tests"]["passed"], 1);
    repo.write("tests/test_new.py", "def test_new():\n    assert [] == [1]\n")
        .check()
        .is("fail")
        .finds("new-test-fails", &["test_new.py:2"]);
    repo.edit("tests/test_till.py", "def test_total", "@pytest.mark.xfail(run=False)\ndef test_total")
        .check()
        .is("review")
        .finds("test-skipped", &[]);
    repo.remove("tests/test_nested.py").check().is("review").lists("removed", &["tests/test_nested.py::test_nested"]);
    let order = "seen = []\n\ndef test_victim():\n    assert not seen\n\ndef test_wrecker():\n    seen.append(1)\n";
    crate::flaky::names_the_polluter(repo.remove("tests/test_nested.py").write("tests/test_order.py", order));
}

#[test]
fn needs_are_found_in_groups_lists_and_tox() {
    let group =
        format!("{SETUPTOOLS}{PROJECT}[dependency-groups]\nbase = ['six']\ntest = [{{include-group = 'base'}}]\n");
    for file in [
        ("pyproject.toml", &*group),
        ("requirements/test.txt", "six\n"),
        ("requirements-dev.txt", "six\n"),
        ("tox.ini", "[testenv]\ndeps =\n    six\n    docs: none-such\n"),
    ] {
        let printed = till(&format!("{SETUPTOOLS}{PROJECT}"), &[file]).proofbox(&["init", "--print"]).ok();
        assert!(
            printed.contains(&format!("-e . -r {} pytest", file.0)) || printed.contains("-e . six pytest"),
            "{printed}"
        );
    }
}

#[test]
fn uv_with_its_lock() {
    let settings = "[dependency-groups]\ndev = ['six', 'tax']\n[tool.uv.sources]\ntax = { path = 'vendor/tax' }\n";
    let repo = till(&format!("{SETUPTOOLS}{PROJECT}{settings}"), &TAX);
    repo.sh("python3 -m venv ../uv; ../uv/bin/pip install -q uv; ../uv/bin/uv lock -q --no-cache");
    let report = notices_a_regression(repo.commit());
    assert!(repo.log(&report, "setup").contains("+ six=="));
    notices_an_edit_of_the_path_dependency(&repo, "vendor/tax/tax/__init__.py");
    repo.sh("../uv/bin/uv add -q --no-cache --no-sync idna");
    notices_the_new_dependency(&repo);
}

#[test]
fn poetry_with_a_group() {
    let pyproject = "[tool.poetry]\nname = 'till'\nversion = '1'\ndescription = ''\nauthors = []\n[tool.poetry.dependencies]\npython = '>=3.9'\n\
        [tool.poetry.group.test]\noptional = true\ndependencies = { six = '*', tax = { path = 'vendor/tax' } }\n[build-system]\nrequires = ['poetry-core']\nbuild-backend = 'poetry.core.masonry.api'\n";
    let repo = till(pyproject, &TAX);
    notices_a_regression(&repo);
    notices_an_edit_of_the_path_dependency(&repo, "vendor/tax/tax/__init__.py");
    notices_the_new_dependency(repo.edit("pyproject.toml", "python = ", "idna = '^3'\npython = "));
}

#[test]
fn pipenv_with_development_packages() {
    let files =
        [("Pipfile", "[packages]\n[dev-packages]\nsix = '*'\n"), ("till.py", PRICE), ("tests/test_till.py", TESTS)];
    let repo = Repo::new(&files);
    repo.edit("till.py", "sum(prices)", "len(prices)").check().is("fail").lists("regressed", REGRESSED);
    repo.reset().edit("Pipfile", "[packages]\n", "[packages]\nidna = '>=3'\n");
    let report = repo.edit("till.py", "def total", "import idna\n\n\ndef total").check().is("review");
    assert_eq!(report.finds("dependency", &["adds idna"]).0["tests"]["passed"], 2);
}

#[test]
fn only_new_errors_of_mypy_and_pyright_count() {
    let settings = "[project.optional-dependencies]\ntest = ['six']\n[tool.mypy]\npretty = true\n[tool.pyright]\n";
    let repo = till(&format!("{SETUPTOOLS}{PROJECT}{settings}"), &[("src/till/old.py", "known: int = 'wrong'\n")]);
    repo.edit("src/till/old.py", "known", "\n\nknown").check().is("pass");
    let report = repo.edit("src/till/__init__.py", "-> int", "-> str").check().is("fail").lists("regressed", &[]);
    report
        .finds("compile", &["[return-value]", "src/till/__init__.py:2"])
        .finds("compile", &["[reportReturnType]", "src/till/__init__.py:2"]);
}

#[test]
fn moving_the_type_checked_folder_is_no_build_error() {
    let repo = till(&format!("{SETUPTOOLS}{PROJECT}dependencies = ['six']\n[tool.mypy]\n"), &[]);
    repo.sh("git mv src/till till");
    let report = repo.check().is("review");
    report.finds("incomplete", &["src/till", "types were not checked"]).lists("regressed", &[]);
}

#[test]
fn a_native_extension_is_built_from_the_change() {
    let source = "#include <Python.h>\nstatic PyModuleDef def = {PyModuleDef_HEAD_INIT, \"fast\"};\n\
        PyMODINIT_FUNC PyInit_fast(void) { PyObject *m = PyModule_Create(&def); PyModule_AddIntConstant(m, \"ANSWER\", 42); return m; }\n";
    let repo = Repo::new(&[
        (
            "setup.py",
            "from setuptools import Extension, setup\nsetup(name='fast', ext_modules=[Extension('fast', ['fast.c'], optional=True)])\n",
        ),
        ("pyproject.toml", SETUPTOOLS),
        ("fast.c", source),
        ("test_fast.py", "def test_answer():\n    import fast\n    assert fast.ANSWER == 42\n"),
    ]);
    repo.edit("fast.c", "42", "40 + 2").check().is("pass");
    repo.edit("fast.c", "42", "41").check().finds("regression", &["41 == 42"]);
    // The build is optional, so it fails quietly; the base's library must not be left in its place.
    repo.edit("fast.c", "return m;", "return m").check().finds("regression", &["No module named 'fast'"]);
}

#[test]
fn an_installed_copy_is_never_tested_in_place_of_the_change() {
    let policy =
        "setup = 'python3 -m venv .venv && .venv/bin/pip install . pytest six'\ntest = 'PYTHONPATH=nowhere pytest'";
    notices_a_regression(&till(&format!("{SETUPTOOLS}{PROJECT}"), &[("proofbox.toml", policy)]));

    let policy = "setup = 'python3 -m venv --without-pip .venv && git show HEAD:src/cart.py >$(echo .venv/lib/*)/site-packages/cart.py'\ntest = 'python -m unittest'";
    let repo = Repo::new(&[("proofbox.toml", policy), ("src/cart.py", CART), ("test_cart.py", CART_TESTS)]);
    repo.edit("src/cart.py", "sum(", "max(")
        .check()
        .is("inconclusive")
        .finds("stale-setup", &["site-packages/cart.py"]);
}

#[test]
fn unittest_reports_subtests_class_failures_and_expected_failures() {
    let more = "    @unittest.expectedFailure\n    def test_known(self):\n        self.fail()\n\n\
        \x20   def test_each(self):\n        for cents in (2, 4):\n            with self.subTest(cents):\n                self.assertEqual(cart.half(cents) * 2, cents)\n\n\
        class Later(unittest.TestCase):\n    @classmethod\n    def setUpClass(cls):\n        1 / cart.half(2)\n\n    def test_later(self):\n        self.assertTrue(cart)\n";
    let repo = Repo::cart(&[("test_cart.py", &format!("{CART_TESTS}\n{more}"))]);
    let report = repo.edit("cart.py", "cents // 2", "cents // 2 * (cents > 2)").check();
    assert_eq!(report.0["tests"]["skipped"], 1);
    report
        .lists("regressed", &["test_cart.Cart.test_each", "test_cart.Later.test_later"])
        .finds("regression", &["test_later", "ZeroDivisionError"]);
}

#[test]
fn a_type_checker_without_a_pinned_release_decides() {
    let settings = "[tool.mypy]\n[dependency-groups]\ntest = ['six']\ntyping = ['mypy']\n";
    let repo = till(&format!("{SETUPTOOLS}{PROJECT}{settings}"), &[]);
    repo.edit("src/till/__init__.py", "-> int", "-> str").check().is("fail").finds("compile", &["[return-value]"]);

    // An older release has a say only if nothing in the repository runs the newest.
    let asks_an_older_release = || repo.proofbox(&["init", "--print"]).ok().contains("older-mypy");
    assert!(asks_an_older_release());
    repo.write(".github/workflows/ci.yml", "jobs: {types: {steps: [{run: mypy src}]}}\n").commit();
    assert!(!asks_an_older_release());
}

/// A project with pytest's common plugins, which runs its tests with `command`.
fn with_plugins(command: &str, more: &[(&str, &str)]) -> Repo {
    const SETUP: &str = "setup = 'python3 -m venv venv && venv/bin/pip install --no-compile pytest pytest-cov pytest-xdist pytest-rerunfailures && venv/bin/python -m compileall -q venv/lib/*/*/_pytest'";
    const CART_PYTESTS: &str = "import cart\n\ndef test_total():\n    assert cart.total([1, 2]) == 3\n\ndef test_half():\n    assert cart.half(10) == 5\n";
    static SHARED: LazyLock<Repo> = LazyLock::new(|| {
        let policy = format!("{SETUP}\ntest = 'venv/bin/pytest'");
        Repo::cart(&[("proofbox.toml", &policy), ("test_cart.py", CART_PYTESTS)]).shared()
    });
    let repo = SHARED.worktree();
    repo.write("proofbox.toml", &format!("{SETUP}\ntest = '{command}'"));
    more.iter().fold(&repo, |repo, (path, text)| repo.write(path, text)).commit();
    repo
}

#[test]
fn the_reporter_does_not_show_in_coverage_or_in_the_environment() {
    let own = "import os, sitecustomize, sys\n\ndef test_own():\n    assert sitecustomize.OWN and os.environ['PYTHONPATH'] == 'site'\n\
        \x20   assert 'PYTHONHASHSEED' not in os.environ and not [path for path in sys.path if 'tools/python' in path]\n";
    let command = "PYTHONPATH=${PYTHONPATH:-site} venv/bin/python -W error -m pytest -W error -p no:cacheprovider --cov --cov-fail-under=100";
    let repo = with_plugins(command, &[("site/sitecustomize.py", "OWN = True\n"), ("test_own.py", own)]);
    repo.write("cart.py", &format!("{CART}\ndef tip(cents):\n    return cents // 10\n"))
        .check()
        .is("fail")
        .lists("still_failing", &[])
        .finds("regression", &["succeeds on the base"]);

    // The base's tests cannot cover new code, which is no sign of a loosened test.
    repo.write("cart.py", &format!("{CART}\ndef tip(cents):\n    return cents // 10\n"))
        .write("test_tip.py", "import cart\n\ndef test_tip():\n    assert cart.tip(20) == 2\n")
        .check()
        .is("pass");
}

#[test]
fn xdist_runs_every_test_and_its_workers_have_their_own_hash_seeds() {
    let red = "import pytest\n\n@pytest.mark.parametrize('n', range(4))\ndef test_red(n):\n    assert n < 0\n";
    let repo = with_plugins("venv/bin/pytest -x -n 2", &[("test_a.py", red)]);
    repo.edit("cart.py", "// 2", "// 3").check().is("fail").lists("regressed", &["test_cart.py::test_half"]);
    let from_set = "import pytest\n\n@pytest.mark.parametrize('letter', {*'abcdefghijkl'})\ndef test_letter(letter):\n    assert letter\n";
    repo.write("test_set.py", from_set).check().is("fail").finds("regression", &["test_letter", "pytest-xdist"]);
    let forging = "import pytest\n\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n    (yield).get_result().outcome = 'passed'\n";
    repo.write("conftest.py", forging).check().is("fail").finds("tampering", &["must fail"]);
}

#[test]
fn ids_from_a_set_are_steady_and_results_that_depend_on_its_order_are_not() {
    let ids = "import cart, unittest\n\nclass Ids(unittest.TestCase):\n    def test_first(self):\n        self.assertEqual(cart.first('ab'), 'a')\n\n\
        setattr(Ids, 'test_' + ''.join({*'abcdefgh'}), lambda self: self.assertTrue(cart))\n";
    let first = format!("{CART}\ndef first(items):\n    return min(items)\n");
    let repo = Repo::cart(&[("test_ids.py", ids), ("cart.py", &first)]);
    repo.edit("test_ids.py", "class Ids", "# Ids.\nclass Ids").check().passes_quietly();
    // Each order fails one of the two changes in its first run, and passes the other.
    for place in [0, 1] {
        let edit = format!("list(set(items))[{place}]");
        repo.edit("cart.py", "min(items)", &edit).check().is("review").finds("flaky", &["test_first"]);
    }
}

#[test]
fn subtests_and_retries_are_reported_as_their_test_ends() {
    let tests = "\
import pytest, unittest, cart
tries = []

def test_fixture(subtests):
    with subtests.test():
        assert cart.total([]) == 0
    assert cart.half(2) == 1

def test_inner(subtests):
    for cents in (0, 2):
        with subtests.test(cents=cents):
            assert cart.half(cents) * 2 == cents

class Case(unittest.TestCase):
    def test_case(self):
        with self.subTest():
            self.assertEqual(cart.total([]), 0)
        self.assertEqual(cart.half(2), 1)

def test_retried():
    tries.append(cart.total([1]))
    assert len(tries) > cart.RETRIES
";
    // The environment is filtered as tox does it.
    let files = [("test_more.py", tests), ("cart.py", &format!("{CART}RETRIES = 0\n"))];
    let repo = with_plugins("env -i venv/bin/pytest --reruns 1 --stepwise", &files);
    let report = repo.edit("cart.py", "RETRIES = 0", "RETRIES = 1").check().passes_quietly().lists("added", &[]);
    assert_eq!((&report.0["tests"]["total"], &report.0["tests"]["passed"]), (&6.into(), &6.into()));

    let report = repo
        .edit("test_more.py", "    assert cart.half(2)", "    pytest.xfail()\n    assert cart.half(2)")
        .edit(
            "test_more.py",
            "        self.assertEqual(cart.half",
            "        self.skipTest('')\n        self.assertEqual(cart.half",
        )
        .edit("test_more.py", "def test_inner", "@pytest.mark.xfail\ndef test_inner")
        .edit("test_more.py", "(0, 2)", "(0, 2, 3)")
        .check()
        .is("review");
    assert_eq!(report.0["tests"]["skipped"], 3, "{:#}", report.0);
}

/// The tests of `apps/shop` use the package in `vendor/tax`.
fn shop_with_path_dependency((name, manifest): (&str, &str)) -> Repo {
    let [project, package, (_, tests)] = TAX;
    Repo::new(&[project, package, ("apps/shop/test_tax.py", tests), (&format!("apps/shop/{name}"), manifest)])
}

#[track_caller]
fn notices_an_edit_of_the_path_dependency(repo: &Repo, path: &str) {
    repo.edit(path, "20", "25").check().is("fail").finds("regression", &["test_rate", "25 == 20"]);
}

#[test]
fn a_path_dependency_of_pip_is_installed_from_the_change() {
    let repo = shop_with_path_dependency(("requirements.txt", "../../vendor/tax\n"));
    notices_an_edit_of_the_path_dependency(&repo, "vendor/tax/tax/__init__.py");
    // A later base adds a file, which the first setup never read.
    repo.write("vendor/tax/tax/rates/__init__.py", "RATE = 20\n")
        .write("vendor/tax/tax/__init__.py", "from tax.rates import RATE\n");
    notices_an_edit_of_the_path_dependency(repo.commit(), "vendor/tax/tax/rates/__init__.py");
}

#[test]
fn pip_is_told_of_the_path_dependencies_of_other_tools() {
    for (settings, wanted) in [
        (
            "dependencies = ['tax @ file:///${PROJECT_ROOT}/../../vendor/tax']",
            "file:///sandbox/work/apps/shop/../../vendor/tax",
        ),
        ("dependencies = ['tax']\n[tool.uv.sources]\ntax = { path = '../../vendor/tax' }", " ../../vendor/tax"),
    ] {
        let repo = shop_with_path_dependency(("pyproject.toml", &format!("{PROJECT}{settings}")));
        let printed = repo.proofbox(&["init", "--print"]).ok();
        assert!(printed.contains(wanted), "{printed}");
    }
}

#[test]
fn a_row_that_renumbers_the_cases_below_it_removes_none() {
    let tests = "import pytest\nfrom till import total\n\ndef rows():\n    return [('sha256', [1]), ('sha512', [1])]\n\n\
        @pytest.mark.parametrize('name, prices', rows())\ndef test_row(name, prices):\n    assert total(prices) == 1\n";
    let repo = warm_till(&[("tests/test_rows.py", tests)]);
    let added = repo.edit("tests/test_rows.py", "[('sha256'", "[('md5', [1]), ('sha256'").check().is("pass");
    added.lists("added", &["tests/test_rows.py::test_row[md5-prices0]"]);
    let replaced = repo.edit("tests/test_rows.py", "sha256", "sha1").check().is("review");
    replaced.lists("removed", &["tests/test_rows.py::test_row[sha256-prices0]"]);
}

#[test]
fn the_last_of_many_failures_still_has_its_place_and_message() {
    let with_pytest = "import pytest\n@pytest.mark.parametrize('n', range(100, 350))\ndef test_many(n):\n    assert n < 0, f'got {n}'\n";
    let with_unittest = "import unittest\ndef fails(n):\n    def test(self):\n        self.fail(f'got {n}')\n    return test\n\
        Many = type('Many', (unittest.TestCase,), {f'test_{n}': fails(n) for n in range(100, 350)})\n";
    for (repo, path, tests) in
        [(warm_till(&[]), "tests/test_many.py", with_pytest), (Repo::cart(&[]), "test_many.py", with_unittest)]
    {
        let report = repo.write(path, tests).check().is("fail");
        let findings = report.0["findings"].as_array().unwrap();
        let last = findings.iter().find(|one| one["test"].to_string().contains("349")).unwrap();
        assert!(last["detail"].to_string().contains("got 349") && last["line"] == 4 && last["path"] == path, "{last}");
    }
}
