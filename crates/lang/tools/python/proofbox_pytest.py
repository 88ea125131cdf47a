"""Reports a pytest session."""

import os
from typing import Any, Dict

from proofbox_report import Report, is_own

FINISHED = (0, 1, 5)  # All passed, some failed, none collected.


def attach(config_module: Any) -> None:
    get_config = config_module.get_config

    def get_reporting_config(*args: Any, **kwargs: Any) -> Any:
        config = get_config(*args, **kwargs)
        report = Report.begin()
        if report is not None:
            config.pluginmanager.register(Plugin(report), "proofbox")
        return config

    config_module.get_config = get_reporting_config


class Plugin:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.root = ""
        self.running: Dict[str, Dict[str, object]] = {}
        self.interrupted = False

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

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            file = self.file_of(report.nodeid)
            self.report.emit("result", id=report.nodeid or ".", unit="group", file=file, **self.failure(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.report.emit("begin", id=nodeid, file=self.file_of(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        result = self.running.setdefault(report.nodeid, {"outcome": "skipped"})
        if report.failed and result["outcome"] != "failed":
            result.update(self.failure(report))
        elif report.when == "call" and report.passed and result["outcome"] != "failed":
            result["outcome"] = "passed"
        # pytest-xdist gives a test whose worker crashed the phase "???".
        if report.when not in ("setup", "call"):
            file = self.file_of(report.nodeid)
            self.report.emit("result", id=report.nodeid, file=file, **self.running.pop(report.nodeid))

    def pytest_keyboard_interrupt(self) -> None:
        self.interrupted = True

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        self.report.close(exitstatus in FINISHED and not self.interrupted)
