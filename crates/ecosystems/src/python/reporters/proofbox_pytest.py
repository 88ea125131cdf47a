"""Reports a pytest session."""

import os
import re
import sys
from time import perf_counter
from typing import Any, Dict, Iterator, List, Optional, Set

from proofbox_report import MAX_FULL_TRACEBACKS, Loads, Part, Report, is_own, own_place_in, selected

FINISHED = (0, 1, 5)  # All passed, some failed, none collected.
# Makes the hook attach to pytest-xdist's workers, which run the canary and report nothing.
IN_WORKERS = "PROOFBOX_XDIST"


def attach(config_module: Any) -> None:
    get_config = config_module.get_config

    def get_reporting_config(*args: Any, **kwargs: Any) -> Any:
        config = get_config(*args, **kwargs)
        is_worker = os.environ.pop(IN_WORKERS, None) is not None
        report = Report.begin("pytest")
        if is_worker or report is not None:
            config.pluginmanager.register(Canary(), "proofbox-canary")
        if report is not None:
            config.pluginmanager.register(Plugin(report), "proofbox")
            is_old = sys.modules["_pytest"].__version__.split(".")[0] in ("3", "4", "5", "6")
            config.pluginmanager.register(OldSieve() if is_old else Sieve(), "proofbox-sieve")
        return config

    config_module.get_config = get_reporting_config


def canary_passes(item: Any) -> bool:
    """Runs a failing body under a real test's name, through every hook, after all real results are in."""
    from importlib import import_module

    def canary(*args: Any, **kwargs: Any) -> None:
        raise AssertionError("proofbox's canary")

    try:
        item.obj = canary
        reports = import_module("_pytest.runner").runtestprotocol(item, log=False, nextitem=None)
    except Exception:
        return False
    return any(report.when == "call" and report.passed for report in reports)


def unnumbered_id(item: Any) -> str:
    """pytest names a parameter that it cannot print by its argument and its row, as in `error3`. This drops the row."""
    values = getattr(getattr(item, "callspec", None), "params", {})
    names = "|".join(re.escape(name) for name, value in values.items() if not isinstance(value, (str, bytes)))
    return re.sub(rf"(?<=[\[-])({names})\d+(?=[\]-])", r"\1", item.nodeid) if names else str(item.nodeid)


class Canary:
    def __init__(self) -> None:
        self.passed: Set[str] = set()

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" and report.passed and not hasattr(report, "wasxfail"):
            self.passed.add(report.nodeid)

    def pytest_runtestloop(self, session: Any) -> Iterator[None]:
        outcome: Any = (yield)
        # Nobody reads the canary's traceback, which takes long to make.
        options = session.config.option
        style, options.tbstyle = getattr(options, "tbstyle", "auto"), "no"
        if outcome.excinfo is None and any(canary_passes(item) for item in self.hosts(session.items)):
            os.close(os.open("/proofbox/out/canary-passed", os.O_WRONLY | os.O_CREAT))
        options.tbstyle = style

    pytest_runtestloop.pytest_impl = {"hookwrapper": True, "tryfirst": True}  # type: ignore[attr-defined]

    def hosts(self, items: List[Any]) -> List[Any]:
        """One plain test of each folder, since each folder can have hooks of its own. The lightest will do."""
        plain = [item for item in items if item.nodeid in self.passed and type(item).__name__ == "Function"]
        plain.sort(key=lambda item: -len(item.fixturenames))
        return list({os.path.dirname(item.nodeid.split("::")[0]): item for item in plain}.values())[:8]


class Sieve:
    """Spares the import of test files that are another part's, and the search of files that have no tests.

    No folder is skipped, since its conftest.py may have hooks that apply to every test.
    """

    def __init__(self) -> None:
        self.part = Part()

    def ignores(self, path: str) -> Optional[bool]:
        is_needless = (path.endswith(".py") and self.part.has_none_of(path)) or self.part.is_unsearched(path)
        return True if is_needless and not path.endswith("/__init__.py") and os.path.isfile(path) else None

    def pytest_ignore_collect(self, collection_path: Any) -> Optional[bool]:
        return self.ignores(str(collection_path))

    # The first answer counts, and a project's own hook may answer False for every file.
    pytest_ignore_collect.pytest_impl = {"tryfirst": True}  # type: ignore[attr-defined]


class OldSieve(Sieve):
    def pytest_ignore_collect(self, path: Any) -> Optional[bool]:
        return self.ignores(str(path))

    pytest_ignore_collect.pytest_impl = {"tryfirst": True}  # type: ignore[attr-defined]


class Attempt:
    """The reports of one run of a test: those of its phases, and of its subtests."""

    def __init__(self, is_retried: bool = False) -> None:
        self.is_retried = is_retried
        self.seconds = 0.0
        self.failure: Optional[Dict[str, object]] = None
        self.call_passed = False
        self.expects_failure = False
        self.subtests: Set[str] = set()

    def add(self, report: Any) -> None:
        has_xfail = hasattr(report, "wasxfail")
        # pytest 9 calls the class SubtestReport, and pytest-subtests SubTestReport.
        if type(report).__name__.lower() == "subtestreport":
            self.subtests.add("xfailed" if has_xfail and report.skipped else report.outcome)
            return
        self.seconds += report.duration
        if report.when == "call":
            self.call_passed, self.expects_failure = report.passed, has_xfail

    def result(self) -> Dict[str, object]:
        if self.failure is not None:
            return self.failure
        # pytest reports a test as passed when only its subtests were skipped or failed as expected.
        passed = self.call_passed and "xfailed" not in self.subtests and self.subtests != {"skipped"}
        result: Dict[str, object] = {"outcome": "passed" if passed else "skipped"}
        if self.expects_failure or "xfailed" in self.subtests:
            result["message"] = "it is expected to fail"
        elif "skipped" in self.subtests:
            result["message"] = "it skips a subtest"
        return result


class Plugin:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.root = ""
        self.running: Dict[str, Attempt] = {}
        self.unnumbered_ids: Dict[str, str] = {}
        self.interrupted = False
        self.loads = Loads()
        self.collects = False
        self.failures = 0
        self.options: Any = None

    def pytest_configure(self, config: Any) -> None:
        self.options = config.option
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        config.option.continue_on_collection_errors = True
        config.option.maxfail = 0
        config.option.stepwise = config.option.stepwise_skip = config.option.stepwise_reset = False

    def pytest_xdist_setupnodes(self, config: Any) -> None:
        """Each worker parses the command line again, and would stop at its own first failure."""
        os.environ[IN_WORKERS] = "1"
        invocation = getattr(config, "invocation_params", None)
        if invocation is not None:
            args = list(invocation.args)
            args.insert(args.index("--") if "--" in args else len(args), "--maxfail=0")
            config.invocation_params = type(invocation)(args=args, plugins=invocation.plugins, dir=invocation.dir)

    pytest_xdist_setupnodes.pytest_impl = {"optionalhook": True}  # type: ignore[attr-defined]

    def file_of(self, nodeid: str) -> str:
        return os.path.join(self.root, nodeid.split("::")[0])

    def failure(self, report: Any) -> Dict[str, object]:
        crash = getattr(report.longrepr, "reprcrash", None)
        entries = getattr(getattr(report.longrepr, "reprtraceback", None), "reprentries", [])
        places = [place for place in [getattr(entry, "reprfileloc", None) for entry in entries] + [crash] if place]
        paths = [(os.path.join(self.report.root, str(place.path)), place.lineno) for place in places]
        path, line = next((place for place in reversed(paths) if is_own(place[0])), (None, None))
        if path is None:
            path, line = own_place_in(str(report.longrepr), self.report.root)
        lines = str(report.longrepr).splitlines()
        errors = [text[1:].strip() for text in lines if text.startswith("E  ")]
        message = crash.message if crash else "\n".join(errors or lines[-12:])
        return {"outcome": "failed", "message": message[:4000], "path": path, "line": line}

    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        file, began = self.file_of(collector.nodeid), perf_counter()
        self.loads.file = file if file.endswith(".py") and not file.endswith("/__init__.py") else ""
        yield
        self.loads.seconds[self.loads.file] = self.loads.seconds.get(self.loads.file, 0) + perf_counter() - began
        self.loads.file = ""

    pytest_make_collect_report.pytest_impl = {"hookwrapper": True}  # type: ignore[attr-defined]

    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        """What a fixture of several files does is no single file's doing."""
        own = self.loads.file
        self.loads.file = "" if fixturedef.scope in ("session", "package") else own
        yield
        self.loads.file = own

    pytest_fixture_setup.pytest_impl = {"hookwrapper": True}  # type: ignore[attr-defined]

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            # When pytest-xdist's workers collect different tests, it names whichever of them was not the first.
            name = re.sub(r"^gw\d+$", "pytest-xdist", report.nodeid)
            file = self.file_of(name)
            self.report.emit("result", id=name or ".", unit="group", file=file, **self.failure(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.loads.file = self.file_of(nodeid)
        self.report.emit("begin", id=nodeid, file=self.loads.file)

    def pytest_runtest_logreport(self, report: Any) -> None:
        # pytest-rerunfailures and pytest-retry give a failure that they retry an outcome of their own.
        if report.outcome not in ("passed", "failed", "skipped"):
            self.running[report.nodeid] = Attempt(is_retried=True)
            return
        attempt = self.running.setdefault(report.nodeid, Attempt())
        if attempt.is_retried and report.when == "teardown":
            return
        attempt.is_retried = False
        attempt.add(report)
        if report.failed and attempt.failure is None:
            attempt.failure, self.failures = self.failure(report), self.failures + 1
            if self.failures == MAX_FULL_TRACEBACKS and getattr(self.options, "tbstyle", "no") != "no":
                self.options.tbstyle = "native"
        # pytest-xdist gives a test whose worker crashed the phase "???".
        if report.when not in ("setup", "call"):
            file, result = self.file_of(report.nodeid), self.running.pop(report.nodeid).result()
            if self.unnumbered_ids.get(report.nodeid, report.nodeid) != report.nodeid:
                result["unnumbered_id"] = self.unnumbered_ids[report.nodeid]
            self.report.emit("result", id=report.nodeid, file=file, seconds=attempt.seconds, **result)

    def pytest_collection_finish(self, session: Any) -> None:
        """With pytest-xdist, only its workers collect, and this is not called."""
        self.collects = True
        session.items[:] = selected(session.items, lambda item: item.nodeid, lambda item: self.file_of(item.nodeid))
        self.unnumbered_ids = {item.nodeid: unnumbered_id(item) for item in session.items}

    def pytest_runtestloop(self, session: Any) -> Iterator[None]:
        yield
        if self.collects:
            self.report.emit("divides", grain="tests")
            self.loads.tell(self.report)

    pytest_runtestloop.pytest_impl = {"hookwrapper": True, "tryfirst": True}  # type: ignore[attr-defined]

    def pytest_keyboard_interrupt(self) -> None:
        self.interrupted = True

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        self.report.close(exitstatus in FINISHED and not self.interrupted)
