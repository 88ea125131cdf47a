"""Makes the calls that proofbox asks for, one on each line of its input, and says what each did.

A call is stopped when it tries to write a file, start a program or use the network, or lists the project's files.
"""

import builtins
import dis
import importlib
import json
import logging
import os
import re
import signal
import sys
import time
import warnings
from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Any, Dict, List, Set, Tuple

import proofbox_modules
from proofbox_results import MAX_ITEMS, described, drained, fields_of, printed
from proofbox_values import without_addresses

EFFECTS = re.compile(
    r"os\.(remove|rename|rmdir|mkdir|chmod|chown|link|symlink|truncate|utime|system|exec|fork|posix_spawn|kill|chdir"
    r"|putenv|unsetenv)|shutil\.|subprocess\.|socket\.(connect|bind|send|get(addr|host.+))|webbrowser\.|builtins\.input"
)
WRONG_ARGUMENTS = r"\b(%s|__init__|__new__)\(\) (got an unexpected|got multiple|takes|missing)"
LOADING_SECONDS = 30
PROJECT = os.getcwd() + "/"


class Stopped(BaseException):
    """Its argument is how the call ended."""


class Collector(Set[int]):
    """Takes the place of the collector that tests have."""

    def hit(self, marker: int, *_: Any) -> bool:
        self.add(marker)
        return True

    enter = hit


markers = Collector()
# How the current call was stopped, since the project's code may swallow the exception.
stops: List[Any] = []
is_calling = False


def stop(end: Any) -> None:
    stops.append(end)
    raise Stopped(end)


def lists_project(event: str, args: Tuple[Any, ...]) -> bool:
    """The two sides have other files, and list even the same ones in another order. Imports may look for modules."""
    if event not in ("os.listdir", "os.scandir") or isinstance(args[0], int):
        return False
    folder = os.path.abspath(os.fsdecode(args[0] or "."))
    is_own = f"{folder}/".startswith(PROJECT) and "/site-packages" not in folder
    return is_own and "importlib" not in sys._getframe(2).f_code.co_filename


def audit(event: str, args: Tuple[Any, ...]) -> None:
    if event == "socket.bind" and not is_calling:
        raise OSError("a server cannot start while its module is imported")
    elif not is_calling or event in ("compile", "exec", "builtins.id"):
        return
    elif lists_project(event, args):
        stop({"effect": "listing the project's files"})
    writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR) and args[0] != os.devnull
    if writes or (event == "sqlite3.connect" and args[0] != ":memory:") or EFFECTS.match(event):
        target = args[0] if args and isinstance(args[0], (str, bytes, list, os.PathLike)) else ""
        stop({"effect": without_addresses(f"{'writing' if writes else event} {target!s}".strip())})


def raised(error: BaseException) -> Any:
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    code = last and last.tb_frame.f_code
    is_own = code and code.co_filename.startswith(tuple(proofbox_modules.own_code))
    is_deliberate = bool(is_own and code and last and dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS")
    classes = [kind.__name__ for kind in type(error).__mro__]
    return {"raised": {"classes": classes, "message": without_addresses(str(error)), "is_deliberate": is_deliberate}}


async def awaited(value: Any) -> Any:
    if isinstance(value, Awaitable):
        return await value
    items = []
    async for item in value:
        items.append(item)
        if len(items) == MAX_ITEMS:
            break
    return items


def call(code: str, scope: Dict[str, Any], outcome: Dict[str, Any], prints: bool) -> Any:
    through = outcome["through"]
    try:
        value = eval(code, scope)
        if isinstance(value, (Awaitable, AsyncIterator)):
            through.append("await" if isinstance(value, Awaitable) else "async list()")
            value = importlib.import_module("asyncio").run(awaited(value))
        if isinstance(value, Iterator) and not hasattr(value, "read"):
            through.append("list()")
            through[-1], value = drained(value)
        if prints:
            outcome["printed"] = printed(value)
        return {"returned": described(value)}
    except (MemoryError, RecursionError):
        return "crashed"
    except (Exception, SystemExit) as error:
        outcome["variables"]["error"] = fields_of(error)
        own = error.__traceback__ and error.__traceback__.tb_next
        is_missing = isinstance(error, (AttributeError, NameError)) and not (own and own.tb_next)
        name = re.escape(code.split("(")[0].split(".")[-1])
        is_unfit = isinstance(error, SyntaxError) and not own or is_missing
        return "unfit" if is_unfit or re.search(WRONG_ARGUMENTS % name, str(error)) else raised(error)


def mark(text: str) -> None:
    sys.stderr.flush()
    sys.stdout.flush()
    os.write(1, f"\n{text}\n".encode())


def run(request: Dict[str, Any]) -> Dict[str, Any]:
    global is_calling
    outcome: Dict[str, Any] = {"end": "unfit", "through": [], "variables": {}}
    has_begun, began = False, time.process_time()
    stops.clear()
    try:
        scope = {name: getattr(importlib.import_module(module), name) for module, name in request["imports"]}
        if "random" in sys.modules:
            sys.modules["random"].seed(request["seed"])
        is_calling = True
        signal.setitimer(signal.ITIMER_PROF, request["seconds"], 0.05)
        markers.clear()
        if request["setup"]:
            exec(request["setup"], scope)
        has_begun = True
        mark("\x02")
        outcome["end"] = call(request["call"], scope, outcome, request["seconds"] > 1)
        outcome["variables"].update((key, described(scope[name])) for key, name in request["watched"])
    except BaseException:
        pass
    is_calling = False
    signal.setitimer(signal.ITIMER_PROF, 0)
    if stops and has_begun:
        outcome["end"] = stops[0]
    return {**outcome, "markers": list(markers), "micros": int((time.process_time() - began) * 1e6)}


def main() -> None:
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.path.remove(os.path.dirname(__file__))
    # Both name lines of code, which any edit moves.
    warnings.simplefilter("ignore")
    logging.disable()
    sleep = time.sleep
    time.sleep = lambda seconds: stop({"effect": "sleeping"}) if is_calling else sleep(seconds)
    signal.signal(signal.SIGPROF, lambda *_: stop("hung") if is_calling else None)
    signal.signal(signal.SIGALRM, lambda *_: stop("hung"))
    sys.addaudithook(audit)

    first = json.loads(requests.readline())
    setattr(builtins, first["collector"], markers)
    signal.alarm(LOADING_SECONDS)
    locations = proofbox_modules.load(first["load"])
    signal.alarm(0)
    mark("\x01" + json.dumps(locations))
    for line in requests:
        mark("\x01" + json.dumps(run(json.loads(line))))


main()
