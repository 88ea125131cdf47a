"""Records which markers run, and under which test. The first instrumented module runs this, under the collector's name.

A marker is `(7 in collector or collector.hit(7))`, so that it costs one lookup once the current test has reached it.
"""

import builtins
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Dict, Set

    Markers = Set[int]
else:
    Markers = set

PATH = os.environ.get("PROOFBOX_OUT", "/proofbox/out") + "/lines"
# pytest sets the first, and proofbox's reporter for unittest the second. Child processes inherit them.
TEST_VARIABLES = (b"PYTEST_CURRENT_TEST", b"PROOFBOX_TEST")
# After this many records, each marker is recorded once more, without a test.
MAX_RECORDS = 300000
# How many calls are recorded: of one function in one test, of one function, and in all.
MAX_CALLS = (40, 500, 6000)

# Tests replace these with mocks.
_open, _write, _close, _putenv, _FileIO = os.open, os.write, os.close, os.putenv, __import__("io").FileIO
APPEND = os.O_WRONLY | os.O_APPEND


def load(name: str) -> "Any":
    """Bypasses `sys.path`, so no file of the project can take its place."""
    module = sys.modules[name] = type(sys)(name)
    with _FileIO(f"{os.path.dirname(PATH)}/../tools/python/{name}.py") as file:
        exec(compile(file.read(), f"<{name}>", "exec"), module.__dict__)
    return module


class Collector(Markers):
    test = b""
    records = 0
    recorder: "Any" = None
    is_recording = False
    calls = 0
    calls_in_test: "Dict[int, int]" = {}
    calls_of_function: "Dict[int, int]" = {}

    def enter(self, marker: int, is_changed: int, is_public: int, first: str) -> bool:
        """The marker at a function's entry, which also records the call."""
        in_test = self.calls_in_test[marker] = self.calls_in_test.get(marker, 0) + 1
        in_all = self.calls_of_function[marker] = self.calls_of_function.get(marker, 0) + 1
        if is_changed and in_test == 1:
            self.hit(marker)
            self.discard(marker)
        if not is_public or any(count > most for count, most in zip((in_test, in_all, self.calls), MAX_CALLS)):
            self.add(marker)
        elif not self.is_recording:
            self.is_recording, self.calls = True, self.calls + 1
            try:
                self.recorder = self.recorder or (load("proofbox_values") and load("proofbox_calls"))
                self.recorder.record(marker, sys._getframe(1), first)
            except Exception:
                pass
            finally:
                self.is_recording = False
        return True

    def hit(self, marker: int) -> bool:
        self.add(marker)
        self.records += 1
        try:
            file = _open(PATH, APPEND)
            _write(file, b"%d %s\n" % (marker, self.test))
            _close(file)
        except OSError:
            pass
        return True

    def begin(self, test: bytes) -> None:
        if test.endswith((b" (setup)", b" (call)", b" (teardown)")):
            test = test.rpartition(b" ")[0]
        test = test.replace(b"\n", b" ") if self.records < MAX_RECORDS else b""
        if test != self.test:
            self.test = test
            self.clear()
            self.calls_in_test.clear()


def putenv(name: "Any", value: "Any") -> None:
    """`os.environ` calls this for every variable that is set."""
    _putenv(name, value)
    if isinstance(name, bytes) and name in TEST_VARIABLES:
        collector.begin(value)


collector = Collector()
collector.begin(next(filter(None, map(os.environb.get, TEST_VARIABLES)), b""))
os.putenv = putenv
setattr(builtins, __name__, collector)
