//! pip, uv and Poetry; pytest and unittest; mypy and pyright.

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
    assert_eq!(report.0["tests"]["passed"], 2);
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
    let repo = till(&format!("{SETUPTOOLS}{PROJECT}[dependency-groups]\ndev = ['six']\n"), &[]);
    repo.sh("python3 -m venv ../uv; ../uv/bin/pip install -q uv; ../uv/bin/uv lock -q --no-cache");
    let report = notices_a_regression(repo.commit());
    assert!(repo.log(&report, "setup").contains("+ six=="));
    repo.sh("../uv/bin/uv add -q --no-cache --no-sync idna");
    notices_the_new_dependency(&repo);
}

#[test]
fn poetry_with_a_group() {
    let pyproject = "[tool.poetry]\nname = 'till'\nversion = '1'\ndescription = ''\nauthors = []\n[tool.poetry.dependencies]\npython = '>=3.9'\n\
        [tool.poetry.group.test]\noptional = true\ndependencies = { six = '*' }\n[build-system]\nrequires = ['poetry-core']\nbuild-backend = 'poetry.core.masonry.api'\n";
    let repo = till(pyproject, &[]);
    notices_a_regression(&repo);
    notices_the_new_dependency(repo.edit("pyproject.toml", "python = ", "idna = '^3'\npython = "));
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
fn a_checker_only_advises_if_the_project_keeps_it_apart_and_names_no_release() {
    let with = |groups: &str| till(&format!("{SETUPTOOLS}{PROJECT}[tool.mypy]\n[dependency-groups]\n{groups}"), &[]);
    for groups in ["test = ['mypy']", "test = ['six']\ntyping = ['mypy==1.14.1']"] {
        assert!(with(groups).proofbox(&["init", "--print"]).ok().contains("typecheck = "), "{groups}");
    }
    let repo = with("test = ['six']\ntyping = ['mypy']");
    repo.edit("src/till/__init__.py", "-> int", "-> str").check().is("pass").finds("compile", &["[return-value]"]);
}
