"""Records which markers run, and under which test. The first instrumented module runs this, under the collector's name.

A marker is `(7 in collector or collector.hit(7))`, so that it costs one lookup once the current test has reached it.
"""

import builtins
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Set

    Markers = Set[int]
else:
    Markers = set

PATH = os.environ.get("PROOFBOX_OUT", "/proofbox/out") + "/lines"
# pytest sets the first, and proofbox's reporter for unittest the second. Child processes inherit them.
TEST_VARIABLES = (b"PYTEST_CURRENT_TEST", b"PROOFBOX_TEST")
# After this many records, each marker is recorded once more, without a test.
MAX_RECORDS = 300000

# Tests replace these with mocks.
_open, _write, _close, _putenv = os.open, os.write, os.close, os.putenv
APPEND = os.O_WRONLY | os.O_APPEND


class Collector(Markers):
    test = b""
    records = 0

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


def putenv(name: "Any", value: "Any") -> None:
    """`os.environ` calls this for every variable that is set."""
    _putenv(name, value)
    if isinstance(name, bytes) and name in TEST_VARIABLES:
        collector.begin(value)


collector = Collector()
collector.begin(next(filter(None, map(os.environb.get, TEST_VARIABLES)), b""))
os.putenv = putenv
setattr(builtins, __name__, collector)
