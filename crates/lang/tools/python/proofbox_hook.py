"""Attaches proofbox's reporting to pytest and unittest as they are imported, however they were started.

Every interpreter in a test run loads this, so it imports next to nothing. These files run on Python 3.6 and later.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Optional

ADAPTERS = {"_pytest.config": "proofbox_pytest", "unittest.runner": "proofbox_unittest"}


class Finder:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Optional[ModuleSpec]":
        if name not in ADAPTERS:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        loader: Any = spec and spec.loader
        if loader is not None:
            execute = loader.exec_module

            def execute_and_attach(module: "ModuleType") -> None:
                execute(module)
                if module.__name__ == name:
                    # In front, so that no file of the project can take an adapter's place.
                    sys.path.insert(0, os.path.dirname(__file__))
                    try:
                        __import__(ADAPTERS[name]).attach(module)
                    finally:
                        del sys.path[0]

            loader.exec_module = execute_and_attach
        return spec


if os.environ.get("PROOFBOX_REPORT") == "wanted":
    sys.meta_path.insert(0, Finder())
