"""Measures what a check costs the coordinator in kubernetes mode. Run it under `scripts/rigs/with-cluster`."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
import time
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from projects import SMALL
from timing import run

PROOFBOX = os.environ.get("PROOFBOX") or str(Path(__file__).parents[2] / "target/release/proofbox")
SETTINGS = """\
mode = "kubernetes"

[kubernetes]
namespace = "proofbox-sandboxes"
image = "localhost/proofbox-gnu:1"
seccomp_profile = "open.json"
cpu_request = "20m"
memory_request = "64MiB"
"""
DEPENDENCIES = "mkdir .venv; for n in $(seq 2000); do head -c 50000 /dev/urandom >.venv/$n; done"


def cpu_seconds(process: Path) -> float:
    """With that of the children that have ended."""
    return sum(map(int, (process / "stat").read_text().split()[13:17])) / os.sysconf("SC_CLK_TCK")


def status(process: Path, name: str) -> int:
    return int(re.findall(rf"{name}:\s*(\d+)", (process / "status").read_text())[0])


def measure(name: str, checks: int, workers: int, setup: str = "", tail: str = "") -> None:
    root = SMALL.repository({"proofbox.toml": f"setup = '{setup}'\ntest = 'python3 -m unittest'\n"})
    source, home = (root / SMALL.edited).read_text(), root.parent / "state"
    home.mkdir()
    (home / "config.toml").write_text(SETTINGS)
    os.environ["PROOFBOX_HOME"] = str(home)
    headers = {"Content-Type": "application/json"}
    headers["Authorization"] = "Bearer " + run(root, PROOFBOX, "key", "create", "--scope", "check").strip()
    command = [PROOFBOX, "serve", "--listen", "127.0.0.1:0", "--workers", str(workers)]
    server = subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    assert server.stdout
    url, process = server.stdout.readline().strip() + "/v1/checks?wait=true", Path("/proc", str(server.pid))

    def check(number: int) -> str:
        body = json.dumps({"files": [{"path": SMALL.edited, "content": f"{source}# {number}\n{tail}"}]}).encode()
        with urllib.request.urlopen(urllib.request.Request(url, body, headers)) as answer:
            return str(json.load(answer)["verdict"])

    try:
        check(-1)
        began, used, threads, files = time.perf_counter(), cpu_seconds(process), 0, 0
        with ThreadPoolExecutor(workers) as pool:
            verdicts = [pool.submit(check, number) for number in range(checks)]
            while wait(verdicts, timeout=0.2).not_done:
                threads, files = max(threads, status(process, "Threads")), max(files, len(os.listdir(process / "fd")))
        seconds, cpu = time.perf_counter() - began, (cpu_seconds(process) - used) / checks
        print(
            f"{name}, {workers} at once: {dict(Counter(one.result() for one in verdicts))},",
            f"{checks / seconds * 3600:.0f} an hour, {cpu:.3f} s of CPU each,",
            f"{status(process, 'VmHWM') / 1024:.0f} MiB, {threads} threads, {files} open files",
            flush=True,
        )
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        measure("a syntax error", 400, 16, tail="def (")
        measure("a small project", 16, 4)
        measure("a small project", 48, 48)
        measure("100 MB of dependencies", 8, 8, setup=DEPENDENCIES)
