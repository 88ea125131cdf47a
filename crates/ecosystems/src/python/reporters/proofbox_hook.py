"""Attaches proofbox's reporting to pytest and unittest as they are imported, however they were started.

Every interpreter in a test run loads this, so it imports next to nothing. These files run on Python 3.6 and later.
They are compiled under names like `<proofbox_hook>` and have no `__file__`, so that coverage tools do not count them.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Optional

FOLDER = "/proofbox/tools/python"
ADAPTERS = {"_pytest.config": "proofbox_pytest", "unittest.runner": "proofbox_unittest"}
CLIENTS = ("werkzeug.test", "django.test.client", "httpx._client", "httpx2._client", "requests.adapters")


def load(name: str) -> "Any":
    """Bypasses `sys.path`, so no file of the project can take a reporter's place."""
    if name not in sys.modules:
        module = sys.modules[name] = type(sys)(name)
        with open(f"{FOLDER}/{name}.py", "rb") as file:
            exec(compile(file.read(), f"<{name}>", "exec"), module.__dict__)
    return sys.modules[name]


def ancestors_want_report() -> bool:
    """For a runner whose environment was filtered, as by tox: whether it is in a test run and below no other runner."""
    try:
        reports, pid = os.listdir("/proofbox/out"), os.getppid()
        while pid > 0 and not any(f"-{pid}." in name for name in reports):
            with open(f"/proc/{pid}/environ", "rb") as file:
                values = [entry for entry in file.read().split(b"\0") if entry.startswith(b"PROOFBOX_REPORT=")]
            if values:
                return values == [b"PROOFBOX_REPORT=wanted"]
            with open(f"/proc/{pid}/stat", "rb") as file:
                pid = int(file.read().rpartition(b")")[2].split()[1])
    except OSError:
        pass
    return False


class ProofboxFinder:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Optional[ModuleSpec]":
        if name not in ADAPTERS and name not in CLIENTS:
            return None
        if name in ADAPTERS and "PROOFBOX_REPORT" not in os.environ:
            if not ancestors_want_report():
                return None
            os.environ["PROOFBOX_REPORT"] = "wanted"
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        loader: Any = spec and spec.loader
        if loader is not None:
            execute = loader.exec_module

            def execute_and_attach(module: "ModuleType") -> None:
                execute(module)
                if module.__name__ == name and name in CLIENTS:
                    load("proofbox_clients").attach(module)
                elif module.__name__ == name:
                    load("proofbox_report")
                    load(ADAPTERS[name]).attach(module)

            loader.exec_module = execute_and_attach
        return spec


sys.path[:] = [folder for folder in sys.path if folder != FOLDER]
# Both a `.pth` file and `sitecustomize` may run this.
is_installed = any(type(finder).__name__ == ProofboxFinder.__name__ for finder in sys.meta_path)
is_wanted = os.environ.get("PROOFBOX_REPORT", "wanted") == "wanted" or "PROOFBOX_XDIST" in os.environ
if is_wanted and not is_installed:
    sys.meta_path.insert(0, ProofboxFinder())
