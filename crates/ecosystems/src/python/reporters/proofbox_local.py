"""Reinstalls the packages that setup installed from the repository's own folders, such as path dependencies.

    proofbox_local.py download WHEELS VENV...    with network: saves their build requirements in WHEELS
    proofbox_local.py reinstall MARK VENV...     without: skips those that were built after the file MARK was written

Installers record such a folder in `direct_url.json` (PEP 610). Poetry, uv and PDM do not notice edits to its sources.
"""

import glob
import json
import os
import site
import subprocess
import sys
import tempfile
from importlib import import_module
from typing import Iterator, List, NamedTuple
from urllib.parse import unquote, urlparse


class Package(NamedTuple):
    python: str
    source: str
    editable: bool
    by_uv: bool
    installed_at: float


def read(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, encoding="utf-8") as file:
        return file.read()


def local_packages(venvs: List[str]) -> Iterator[Package]:
    sites = {site.getusersitepackages(): sys.executable} if site.ENABLE_USER_SITE else {}
    for venv in map(os.path.abspath, venvs):
        if os.path.isfile(f"{venv}/pyvenv.cfg"):
            sites.update(dict.fromkeys(glob.glob(f"{glob.escape(venv)}/lib/*/site-packages"), f"{venv}/bin/python"))
    for folder, python in sites.items():
        for record in sorted(glob.glob(f"{glob.escape(folder)}/*.dist-info/direct_url.json")):
            origin = json.loads(read(record))
            url = urlparse(origin["url"])
            source = os.path.normpath(os.path.join(unquote(url.path), origin.get("subdirectory", "")))
            # Setup may build an archive, install it and delete it. A missing folder is the change's doing.
            exists = "dir_info" in origin or ("archive_info" in origin and os.path.isfile(source))
            if url.scheme == "file" and f"{source}/".startswith("/sandbox/work/") and exists:
                editable = origin.get("dir_info", {}).get("editable", False)
                by_uv = read(os.path.join(os.path.dirname(record), "INSTALLER")).strip() == "uv"
                yield Package(python, source, editable, by_uv, os.path.getmtime(record))


def pip(python: str) -> List[str]:
    """The command that runs pip for this interpreter, which need not have one."""
    if subprocess.call([python, "-c", "import pip"], stderr=subprocess.DEVNULL) == 0:
        return [python, "-m", "pip"]
    venv = tempfile.mkdtemp()
    subprocess.check_call([python, "-m", "venv", venv])
    return [f"{venv}/bin/python", "-m", "pip", "--python", python]


def build_requirements(source: str) -> List[str]:
    parser = import_module("tomllib" if sys.version_info >= (3, 11) else "pip._vendor.tomli")
    listed: List[str] = parser.loads(read(f"{source}/pyproject.toml")).get("build-system", {}).get("requires", [])
    # Back ends ask for the last three only once they run.
    return listed + ["setuptools", "wheel", "editables"]


def download(packages: List[Package], wheels: str) -> int:
    """uv has the build requirements in its own cache. A failure here shows when `reinstall` needs them."""
    wanted = {(one.python, tuple(build_requirements(one.source))) for one in packages if not one.by_uv}
    for python, requirements in sorted(wanted):
        subprocess.call([*pip(python), "wheel", "--quiet", "--wheel-dir", wheels, "--", *requirements])
    return 0


def reinstall(packages: List[Package], mark: str) -> int:
    for package in packages:
        # uv installs a wheel from its cache unless it was told to rebuild, as it is for the project itself.
        was_built = not package.by_uv or (package.editable and package.source == os.getcwd())
        if was_built and package.installed_at > os.path.getmtime(mark):
            continue
        if package.by_uv:
            command = ["uv", "pip", "install", "--python", package.python, "--reinstall"]
        else:
            command = [*pip(package.python), "install", "--force-reinstall"]
        status = subprocess.call([*command, "--no-deps", *(["--editable"] if package.editable else []), package.source])
        if status != 0:
            return status
    return 0


if __name__ == "__main__":
    action, path, *folders = sys.argv[1:]
    sys.exit({"download": download, "reinstall": reinstall}[action](list(local_packages(folders)), path))
