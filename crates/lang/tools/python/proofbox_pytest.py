"""Reports a pytest session."""

import os
import sys
from time import perf_counter
from typing import Any, Dict, Iterator, List, Optional, Set

from proofbox_report import Loads, Part, Report, is_own, selected

FINISHED = (0, 1, 5)  # All passed, some failed, none collected.


def attach(config_module: Any) -> None:
    get_config = config_module.get_config

    def get_reporting_config(*args: Any, **kwargs: Any) -> Any:
        config = get_config(*args, **kwargs)
        report = Report.begin()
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


class Sieve:
    """Spares the import of test files that are another part's."""

    def __init__(self) -> None:
        self.part = Part()

    def ignores(self, path: str) -> Optional[bool]:
        is_module = path.endswith(".py") and not path.endswith("/__init__.py")
        return True if is_module and self.part.has_none_of(path) and os.path.isfile(path) else None

    def pytest_ignore_collect(self, collection_path: Any) -> Optional[bool]:
        return self.ignores(str(collection_path))


class OldSieve(Sieve):
    def pytest_ignore_collect(self, path: Any) -> Optional[bool]:
        return self.ignores(str(path))


class Plugin:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.root = ""
        self.running: Dict[str, Dict[str, Any]] = {}
        self.interrupted = False
        self.passed: Set[str] = set()
        self.loads = Loads()
        self.collects = False

    def pytest_configure(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        config.option.continue_on_collection_errors = True
        config.option.maxfail = 0

    def file_of(self, nodeid: str) -> str:
        return os.path.join(self.root, nodeid.split("::")[0])

    def failure(self, report: Any) -> Dict[str, object]:
        crash = getattr(report.longrepr, "reprcrash", None)
        entries = getattr(getattr(report.longrepr, "reprtraceback", None), "reprentries", [])
        places = [place for place in [getattr(entry, "reprfileloc", None) for entry in entries] + [crash] if place]
        paths = [(os.path.join(self.report.root, str(place.path)), place.lineno) for place in places]
        path, line = next((place for place in reversed(paths) if is_own(place[0])), (None, None))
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
            file = self.file_of(report.nodeid)
            self.report.emit("result", id=report.nodeid or ".", unit="group", file=file, **self.failure(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.loads.file = self.file_of(nodeid)
        self.report.emit("begin", id=nodeid, file=self.loads.file)

    def pytest_runtest_logreport(self, report: Any) -> None:
        result = self.running.setdefault(report.nodeid, {"outcome": "skipped", "seconds": 0})
        result["seconds"] += report.duration
        if report.failed and result["outcome"] != "failed":
            result.update(self.failure(report))
        elif report.when == "call" and report.passed and result["outcome"] != "failed":
            result["outcome"] = "passed"
            self.passed.add(report.nodeid)
        if report.when == "call" and hasattr(report, "wasxfail") and result["outcome"] != "failed":
            result["message"] = "it is expected to fail"
        # pytest-xdist gives a test whose worker crashed the phase "???".
        if report.when not in ("setup", "call"):
            file = self.file_of(report.nodeid)
            self.report.emit("result", id=report.nodeid, file=file, **self.running.pop(report.nodeid))

    def pytest_collection_finish(self, session: Any) -> None:
        """With pytest-xdist, only its workers collect, and this is not called."""
        self.collects = True
        session.items[:] = selected(session.items, lambda item: item.nodeid, lambda item: self.file_of(item.nodeid))

    def pytest_runtestloop(self, session: Any) -> Iterator[None]:
        yield
        if self.collects:
            self.report.emit("divides", grain="tests")
            self.loads.tell(self.report)
        if not self.interrupted and any(canary_passes(item) for item in self.canary_hosts(session.items)):
            self.report.emit("canary-passed")

    pytest_runtestloop.pytest_impl = {"hookwrapper": True, "tryfirst": True}  # type: ignore[attr-defined]

    def canary_hosts(self, items: List[Any]) -> List[Any]:
        """One plain test of each folder, since each folder can have hooks of its own. The lightest will do."""
        plain = [item for item in items if item.nodeid in self.passed and type(item).__name__ == "Function"]
        plain.sort(key=lambda item: -len(item.fixturenames))
        return list({os.path.dirname(self.file_of(item.nodeid)): item for item in plain}.values())[:8]

    def pytest_keyboard_interrupt(self) -> None:
        self.interrupted = True

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        self.report.close(exitstatus in FINISHED and not self.interrupted)
