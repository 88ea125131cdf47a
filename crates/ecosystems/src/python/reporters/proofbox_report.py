"""Writes events to a file outside the project, so that nothing a test prints can pass for a result."""

import glob
import itertools
import json
import os
import random
import re
import sys
import time
from typing import Any, Callable, Dict, Iterator, List, Optional, Set, Tuple, TypeVar
from urllib.parse import unquote

Test = TypeVar("Test")
# Writing out a traceback takes longer than most tests do, so later failures get a shorter one in the log.
MAX_FULL_TRACEBACKS = 200

# Tests replace these with mocks.
_dumps, _write, _getpid = json.dumps, os.write, os.getpid


class Report:
    taken = False

    def __init__(self, runner: str) -> None:
        path = f"/proofbox/out/{int(time.time() * 1e9)}-{os.getpid()}.{runner}.jsonl"
        self.file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.pid = os.getpid()
        self.root = os.getcwd()
        Report.taken = True
        os.environ["PROOFBOX_REPORT"] = path
        self.injected = remove_injected_variables()

    @classmethod
    def begin(cls, runner: str) -> "Optional[Report]":
        """Only the outermost runner reports. A runner that a test starts is left alone."""
        return cls(runner) if os.environ.get("PROOFBOX_REPORT") == "wanted" and not cls.taken else None

    def emit(self, event: str, **fields: object) -> None:
        if _getpid() == self.pid:
            _write(self.file, (_dumps(dict(fields, event=event)) + "\n").encode())

    def close(self, finished: bool) -> None:
        for own, copy in self.stale_copies():
            self.emit("stale", own=own, copy=copy)
        if finished:
            self.emit("end")
        Report.taken = False
        os.environ.update(self.injected, PROOFBOX_REPORT="wanted")

    def stale_copies(self) -> Iterator[List[str]]:
        """Installed modules that were imported in place of the project's own, and differ from them."""
        loaded = {module.__dict__.get("__file__") for module in list(sys.modules.values()) if type(module) is type(sys)}
        copies = [copy for copy in loaded if isinstance(copy, str) and "-packages/" in copy]
        sites = {copy.rsplit("-packages/", 1)[0] + "-packages" for copy in copies}
        roots = {self.root, *(source for site in sites for source in copied_folders(site))}
        folders = [os.path.join(root, inner) for root in roots for inner in ("", "src", "lib")]
        for folder, copy in itertools.product(filter(os.path.isdir, folders), copies):
            own = os.path.join(folder, copy.rsplit("-packages/", 1)[1])
            if own not in loaded and os.path.isfile(own) and os.path.isfile(copy):
                with open(own, "rb") as one, open(copy, "rb") as other:
                    if one.read() != other.read():
                        yield [own, copy]


def copied_folders(site: str) -> Iterator[str]:
    """The repository's folders that are installed in `site`, and not as editable."""
    for record in glob.glob(f"{glob.escape(site)}/*.dist-info/direct_url.json"):
        with open(record, "rb") as file:
            origin = json.load(file)
        source = unquote(origin["url"]).partition("file://")[2]
        if is_own(f"{source}/") and not origin.get("dir_info", {}).get("editable"):
            yield source


def remove_injected_variables() -> Dict[str, str]:
    """Gives tests and their child processes the project's own environment. Returns the variables as they were.

    pytest-xdist's workers, for one, then differ in their hash seeds as they do outside proofbox.
    """
    injected = {}
    if "PYTHONHASHSEED" in os.environ and os.environ["PYTHONHASHSEED"] == os.environ.get("PROOFBOX_HASH_SEED"):
        injected["PYTHONHASHSEED"] = os.environ.pop("PYTHONHASHSEED")
    folders = os.environ.get("PYTHONPATH", "").split(":")
    others = [folder for folder in folders if folder != "/proofbox/tools/python"]
    if others != folders:
        injected["PYTHONPATH"] = os.environ.pop("PYTHONPATH")
        if others:
            os.environ["PYTHONPATH"] = ":".join(others)
    return injected


def is_own(path: str) -> bool:
    """Whether a frame in this file is the project's, and so the place to show for a failure."""
    roots = ("/sandbox/work/", os.environ.get("PROOFBOX_CHECKOUT", "/sandbox/work") + "/")
    return path.startswith(roots) and "-packages/" not in path


def own_place_in(traceback: str, root: str) -> Tuple[Optional[str], Optional[int]]:
    """The project's last frame in a traceback that exists only as text, in Python's form or in pytest's."""
    frames = re.findall(r'^(?:E? +File "(.+)", line (\d+)|(\S.*\.py):(\d+): in )', traceback, re.MULTILINE)
    places = [(os.path.join(root, path or short), int(line or short_line)) for path, line, short, short_line in frames]
    return next((place for place in reversed(places) if is_own(os.path.normpath(place[0]))), (None, None))


class Loads:
    """Which of the project's files each test file opens or is the first to import, and whether it starts programs."""

    STARTS = {"subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.fork", "os.forkpty"}

    def __init__(self) -> None:
        self.file = ""
        self.paths: Dict[str, Set[str]] = {}
        self.starting: Set[str] = set()
        self.seconds: Dict[str, float] = {}
        watched, root, note = self.STARTS | {"open", "exec"}, os.getcwd(), self.paths.setdefault

        def hear(event: str, arguments: Tuple[Any, ...]) -> None:
            if event not in watched:
                return
            if event in self.STARTS:
                self.starting.add(self.file)
                return
            path = getattr(arguments[0], "co_filename", arguments[0])
            if type(path) is str and "__pycache__" not in path:
                path = path if path.startswith("/") else f"{root}/{path}"
                if is_own(path):
                    note(self.file, set()).add(path)

        self.is_listening = hasattr(sys, "addaudithook") and not os.path.exists("/proofbox/select/skips-loads")
        if self.is_listening:
            sys.addaudithook(hear)

    def tell(self, report: Report) -> None:
        for file in sorted({*self.paths, *self.starting, *self.seconds}) if self.is_listening else []:
            paths, micros = sorted(self.paths.get(file, ())), int(self.seconds.get(file, 0) * 1e6)
            load = {"paths": paths, "starts_programs": file in self.starting, "micros": micros}
            report.emit("loaded", file=file, load=load)


class Part:
    """The share of the suite that proofbox asked for."""

    def __init__(self) -> None:
        part = {"only": False, "files": [], "ids": [], "shared": [], "searched": []}
        if os.path.exists("/proofbox/select/part"):
            with open("/proofbox/select/part", encoding="utf-8") as file:
                part = json.load(file)
        named: Any = part
        self.only: bool = named["only"]
        self.files, self.ids, self.shared = (set(named[key]) for key in ("files", "ids", "shared"))
        self.searched = set(named["searched"])

    def has_test(self, file: Optional[str], test_id: str) -> bool:
        return (file in self.files or test_id in self.ids) == self.only

    def has_none_of(self, file: str) -> bool:
        return file not in self.files and file not in self.shared if self.only else file in self.files

    def is_unsearched(self, path: str) -> bool:
        return bool(self.searched) and path.startswith("/sandbox/work/") and path not in self.searched


def selected(tests: List[Test], id_of: Callable[[Test], str], file_of: Callable[[Test], Optional[str]]) -> List[Test]:
    """The tests that proofbox asked for, in the order of its seed. A test's rank does not depend on the others."""
    part = Part()
    tests = [test for test in tests if part.has_test(file_of(test), id_of(test))]
    if os.path.exists("/proofbox/select/ids"):
        with open("/proofbox/select/ids", encoding="utf-8") as file:
            ids = set(file.read().split("\n"))
        tests = [test for test in tests if id_of(test) in ids]
    if os.path.exists("/proofbox/select/seed"):
        with open("/proofbox/select/seed", encoding="utf-8") as file:
            seed = file.read()
        tests = sorted(tests, key=lambda test: random.Random(seed + id_of(test)).random())
    return tests
