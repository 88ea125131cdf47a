"""Reports a run of unittest's text runner, which Django's uses too."""

import os
import re
import sys
import traceback
from time import perf_counter
from typing import Any, Callable, Dict, List, Optional

from proofbox_report import MAX_FULL_TRACEBACKS, Report, is_own, own_place_in, selected


def attach(runner_module: Any) -> None:
    run = runner_module.TextTestRunner.run

    def run_and_report(runner: Any, suite: Any) -> Any:
        report = Report.begin("unittest")
        if report is None:
            return run(runner, suite)
        make_result = runner._makeResult
        runner._makeResult = lambda: Listener(report).listen_to(make_result())
        runner.failfast = False
        if os.path.exists("/proofbox/select"):
            suite = sys.modules["unittest"].TestSuite(selected(flattened(suite), lambda test: str(test.id()), file_of))
        report.emit("divides", grain="tests")
        result = run(runner, suite)
        if canary_passes():
            report.emit("canary-passed")
        report.close(not result.shouldStop)
        return result

    runner_module.TextTestRunner.run = run_and_report


def flattened(suite: Any) -> List[Any]:
    return [suite] if hasattr(suite, "id") else [test for inner in suite for test in flattened(inner)]


def canary_passes() -> bool:
    """Whether any of some assertions that cannot hold goes unreported."""
    import unittest

    wrong: List[Callable[[unittest.TestCase], object]] = [
        lambda test: test.assertEqual(1, 2),
        lambda test: test.assertEqual([1], [2]),
        lambda test: test.assertTrue(False),
        lambda test: test.assertFalse(True),
        lambda test: test.assertIn(1, []),
        lambda test: test.assertIsNone(1),
        lambda test: test.assertAlmostEqual(1, 2),
        lambda test: test.assertRaises(KeyError, int),
    ]
    result = unittest.TestResult()
    for body in wrong:
        type("Canary", (unittest.TestCase,), {"runTest": body})().run(result)
    return len(result.failures) + len(result.errors) < len(wrong)


def file_of(test: Any) -> Optional[str]:
    return getattr(sys.modules.get(type(test).__module__), "__file__", None)


def group_of(test: Any) -> Optional[str]:
    """The module or class that a stand-in test reports a failure for."""
    if type(test).__name__ == "_FailedTest":
        return str(test._testMethodName)
    found = re.match(r"\w+ \((.*)\)$", test.id()) if type(test).__name__ == "_ErrorHolder" else None
    return found.group(1) if found else None


def failure(error: Any) -> Dict[str, object]:
    frames = traceback.walk_tb(error[2] if hasattr(error[2], "tb_frame") else None)
    own = [(frame.f_code.co_filename, line) for frame, line in frames if is_own(frame.f_code.co_filename)]
    path, line = own[-1] if own else (None, None)
    message = "".join(traceback.format_exception_only(error[0], error[1]))
    # The loader puts the whole traceback of a failed import into its message.
    if message.startswith("ImportError: Failed to import test module"):
        path, line = own_place_in(message, os.getcwd())
        message = re.split(r'^  File ".*\n(?:    .*\n)*', message, flags=re.MULTILINE)[-1]
    return {"outcome": "failed", "message": message[:4000], "path": path, "line": line}


def name_test(test_id: str) -> None:
    """Tells the recorders of lines and requests, in this process and its children, which test is running."""
    if "PROOFBOX_OUT" in os.environ or "proofbox_clients" in sys.modules:
        os.environ["PROOFBOX_TEST"] = test_id.replace("\0", " ").encode(errors="replace").decode()


class Listener:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.result: Dict[str, object] = {}
        self.since = perf_counter()

    def listen_to(self, result: Any) -> Any:
        def both(ours: Callable[..., None], theirs: Callable[..., Any]) -> Callable[..., Any]:
            def call(*args: Any, **kwargs: Any) -> Any:
                ours(*args, **kwargs)
                return theirs(*args, **kwargs)

            return call

        listeners: Dict[str, Callable[..., None]] = {
            "startTest": self.start,
            "stopTest": self.stop,
            "addSuccess": lambda test: self.note({"outcome": "passed"}),
            "addExpectedFailure": lambda test, err: self.note({"outcome": "skipped", "message": "expected to fail"}),
            "addError": self.fail,
            "addFailure": self.fail,
            "addSubTest": lambda test, subtest, err: self.fail(test, err) if err else None,
            "addUnexpectedSuccess": lambda test: self.note({"outcome": "failed", "message": "unexpected success"}),
        }
        for name, listener in listeners.items():
            setattr(result, name, both(listener, getattr(result, name)))
        describe = getattr(result, "_exc_info_to_string", None)

        def describe_briefly(err: Any, test: Any) -> object:
            is_brief = len(result.failures) + len(result.errors) >= MAX_FULL_TRACEBACKS
            return describe(err, test) if describe and not is_brief else self.result.get("message", "")

        result._exc_info_to_string = describe_briefly
        return result

    def start(self, test: Any) -> None:
        self.result = {}
        if group_of(test) is None:
            self.report.emit("begin", id=test.id(), file=file_of(test))
            name_test(test.id())

    def note(self, result: Dict[str, object]) -> None:
        if self.result.get("outcome") != "failed":
            self.result = result

    def fail(self, test: Any, err: Any) -> None:
        group = group_of(test)
        if group is None:
            self.note(failure(err))
        else:
            self.report.emit("result", id=group, unit="group", **failure(err))

    def stop(self, test: Any) -> None:
        if group_of(test) is None:
            result = self.result or {"outcome": "skipped"}
            self.report.emit("result", id=test.id(), file=file_of(test), seconds=perf_counter() - self.since, **result)
        self.result, self.since = {}, perf_counter()
        name_test("")
