"""Imports the project's modules for a worker, and finds the names by which outsiders call its functions."""

import importlib
import os
import re
import sys
from typing import Any, Dict, List, Optional

WORK = os.environ["PROOFBOX_WORK"]
# The folders and files of the modules that were imported.
own_code: List[str] = []


def set_up_django() -> None:
    for name in ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini", "manage.py"):
        if os.path.isfile(name):
            with open(name, errors="replace") as file:
                found = re.search(r"""DJANGO_SETTINGS_MODULE["']?\s*[=,]\s*["']?([\w.]+)""", file.read())
            if found:
                os.environ.setdefault("DJANGO_SETTINGS_MODULE", found[1])
                importlib.import_module("django").setup()
                return


def import_file(path: str) -> Any:
    """A module's name begins at the nearest folder of `sys.path`, or else above its outermost package."""
    path = root = os.path.join(WORK, path)
    while root == path or os.path.exists(os.path.join(root, "__init__.py")):
        root = os.path.dirname(root)
    known = [folder for folder in sys.path if (root + "/").startswith(folder + "/") and folder.startswith(WORK)]
    nearest = max(known, key=len, default=root)
    if re.search(r"/(src|lib)/|-", root[len(nearest) :] + "/"):
        nearest = root
    sys.path.extend({nearest, root} - set(sys.path))
    name = os.path.relpath(os.path.splitext(path)[0], nearest).replace("/", ".").replace(".__init__", "")
    module = importlib.import_module(name)
    top = sys.modules[name.split(".")[0]]
    own_code.extend(getattr(top, "__path__", None) or [str(top.__file__)])
    return module


def locate(module: Any, function: Dict[str, Any]) -> Optional[Dict[str, Any]]:
    """Prefers the outermost package that has the name."""
    top = function["owner"] or function["name"]
    if top.startswith("_") or not hasattr(module, top):
        return None
    parts = module.__name__.split(".")
    packages = (sys.modules[".".join(parts[:length])] for length in range(1, len(parts) + 1))
    home = next(package for package in packages if vars(package).get(top) is getattr(module, top))
    name = f"{top}.{function['name']}" if function["owner"] and not function["is_constructor"] else top
    return {"module": home.__name__, "name": name, "is_internal": "._" in "." + home.__name__}


def load(functions: List[Dict[str, Any]]) -> Dict[int, Any]:
    sys.path.insert(0, os.getcwd())
    try:
        set_up_django()
    except Exception as error:
        print(f"Django cannot be set up: {error!r}")
    modules, locations = {}, {}
    for path in sorted({function["path"] for function in functions}):
        try:
            if os.path.basename(path) not in ("__main__.py", "setup.py", "manage.py"):
                modules[path] = import_file(path)
        except BaseException as error:
            print(f"{path} cannot be imported: {error!r}")
    for function in functions:
        if function["path"] in modules:
            locations[function["id"]] = locate(modules[function["path"]], function)
    return locations
