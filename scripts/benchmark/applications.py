"""Made-up applications, with the layout, tools and CI workflow that teams have. Each repeats one module many times."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path

from projects import Project, write
from timing import run

# Whatever has to be stopped when the benchmark ends.
SERVERS = ExitStack()

TYPESCRIPT_MODULE = """\
import {{ cents }} from "./money.js";

export interface Line{n} {{ sku: string; price: number; quantity: number }}

export function total{n}(lines: Line{n}[], discount = 0): number {{
  let sum = 0;
  for (const line of lines) sum += line.price * line.quantity;
  return cents(sum * (1 - discount / 100));
}}

export function bySku{n}(lines: Line{n}[]): Map<string, Line{n}[]> {{
  const groups = new Map<string, Line{n}[]>();
  for (const line of lines) groups.set(line.sku, [...(groups.get(line.sku) ?? []), line]);
  return groups;
}}
"""
TYPESCRIPT_TESTS = """\
import {{ expect, it }} from "vitest";
import {{ bySku{n}, total{n} }} from "../src/orders{n}.js";

const lines = (count: number) =>
  Array.from({{ length: count }}, (_, n) => ({{ sku: `s${{n % 3}}`, price: 5, quantity: 2 }}));

it.each([0, 1, 7, 40])("adds %i lines", (count) => expect(total{n}(lines(count), 50)).toBe(count * 5));
it("groups", () => expect(bySku{n}(lines(9)).size).toBe(3));
"""
DJANGO_APP = {
    "__init__.py": "",
    "models.py": """\
from django.db import models


class Order(models.Model):
    customer = models.CharField(max_length=40)
    cents = models.IntegerField()
""",
    "pricing.py": """\
def with_tax_{n}(cents: int, percent: int = 19) -> int:
    return cents + cents * percent // 100
""",
    "views.py": """\
from django.http import JsonResponse

from .models import Order
from .pricing import with_tax_{n}


def total(request, customer):
    orders = Order.objects.filter(customer=customer)
    return JsonResponse({{"total": with_tax_{n}(sum(order.cents for order in orders))}})
""",
    "tests.py": """\
import pytest

from .models import Order
from .pricing import with_tax_{n}


def test_tax():
    assert with_tax_{n}(100) == 119


@pytest.mark.django_db
@pytest.mark.parametrize("number", range({cases}))
def test_total(client, number):
    for _ in range(20):
        Order.objects.create(customer=f"c{{number}}", cents=5)
    assert client.get(f"/shop{n}/c{{number}}").json() == {{"total": 119}}
""",
}
DJANGO_SETTINGS = """\
import os

SECRET_KEY = "benchmark"
ROOT_URLCONF = "urls"
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", *(f"shop{{n}}" for n in range({apps}))]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
SERVER = {{"HOST": "localhost", "PORT": os.environ.get("SHOP_PORT", 5432), "USER": "postgres", "PASSWORD": "shop"}}
DATABASES = {{"default": {{"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", **SERVER}}}}
"""
DJANGO_URLS = """\
from importlib import import_module

from django.urls import path

urlpatterns = [path(f"shop{{n}}/<customer>", import_module(f"shop{{n}}.views").total) for n in range({apps})]
"""
RUST_MODULE = """\
#[derive(Clone, Debug, PartialEq)]
pub struct Line {{
    pub sku: String,
    pub cents: u64,
}}

pub fn total(text: &str) -> u64 {{
    parse(text).iter().map(|line| line.cents).sum::<u64>(){below}
}}

pub fn parse(text: &str) -> Vec<Line> {{
    let pairs = text.split(',').filter_map(|line| line.split_once('='));
    let line = |(sku, cents): (&str, &str)| Some(Line {{ sku: sku.into(), cents: cents.parse::<u32>().ok()?.into() }});
    pairs.filter_map(line).collect()
}}

#[test]
fn adds() {{
    assert_eq!(total("a=2,b=3,c"), 5);
}}
"""


def workflow(jobs: dict[str, list[str]]) -> dict[str, str]:
    """A job for each folder, with its commands."""
    database = {"postgres": {"image": "postgres", "env": {"POSTGRES_PASSWORD": "shop"}, "ports": ["5432:5432"]}}

    def job(folder: str, commands: list[str]) -> dict[str, object]:
        steps = [{"run": command, "working-directory": folder} for command in commands]
        return {"runs-on": "ubuntu-latest", "steps": steps, **({"services": database} if "pytest" in commands else {})}

    named = {f"job{number}": job(*one) for number, one in enumerate(jobs.items())}
    return {".github/workflows/ci.yml": json.dumps({"on": ["pull_request"], "jobs": named}, indent=2)}


def typescript_files() -> dict[str, str]:
    tools = {"eslint": "9.39.1", "typescript": "5.9.3", "typescript-eslint": "8.46.4", "vitest": "3.2.4"}
    scripts = {"lint": "eslint .", "test": "vitest run"}
    options = {"strict": True, "module": "nodenext", "target": "es2022", "skipLibCheck": True}
    files = {
        "package.json": json.dumps({"private": True, "type": "module", "scripts": scripts, "devDependencies": tools}),
        "tsconfig.json": json.dumps({"compilerOptions": options, "include": ["src", "test"]}),
        "eslint.config.js": 'import ts from "typescript-eslint";\n\nexport default ts.configs.recommended;\n',
        "src/money.ts": "export const cents = (amount: number): number => Math.round(amount);\n",
    }
    for n in range(24):
        files[f"src/orders{n}.ts"] = TYPESCRIPT_MODULE.format(n=n)
        files[f"test/orders{n}.test.ts"] = TYPESCRIPT_TESTS.format(n=n)
    return files


def django_files(apps: int, cases: int) -> dict[str, str]:
    packages = ["django==5.2.8", "psycopg[binary]==3.2.12", "pytest==8.4.2", "pytest-django==4.11.1", "ruff==0.14.5"]
    files = {
        "requirements.txt": "".join(f"{package}\n" for package in packages),
        "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = settings\npython_files = tests.py\npythonpath = .\n",
        "settings.py": DJANGO_SETTINGS.format(apps=apps),
        "urls.py": DJANGO_URLS.format(apps=apps),
    }
    for n in range(apps):
        files.update({f"shop{n}/{name}": text.format(n=n, cases=cases) for name, text in DJANGO_APP.items()})
    return files


def rust_files() -> dict[str, str]:
    """A chain of crates, each of which uses the one before."""
    files = {"Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nresolver = "2"\n'}
    for n in range(6):
        needs = f'part{n - 1} = {{ path = "../part{n - 1}" }}\n' if n else ""
        package = f'[package]\nname = "part{n}"\nversion = "0.1.0"\nedition = "2021"\n'
        files[f"crates/part{n}/Cargo.toml"] = f"{package}[dependencies]\n{needs}"
        files[f"crates/part{n}/src/lib.rs"] = "".join(f"pub mod orders{m};\n" for m in range(12))
        for m in range(12):
            below = f".max(part{n - 1}::orders{m}::total(text))" if n else ""
            files[f"crates/part{n}/src/orders{m}.rs"] = RUST_MODULE.format(below=below)
    return files


@lru_cache(maxsize=None)
def start_postgres() -> None:
    """The server for the projects' own commands, on a free port of loopback. Like proofbox's, it does not sync."""
    folder = tempfile.TemporaryDirectory(dir="/tmp")
    data, programs = Path(SERVERS.enter_context(folder)), max(Path("/usr/lib/postgresql").glob("*/bin"))
    as_user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.getuid() == 0 else []
    if as_user:
        os.chown(data, 65534, 65534)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        os.environ["SHOP_PORT"] = str(probe.getsockname()[1])
    run(data, *as_user, str(programs / "initdb"), "--username=postgres", "--auth=trust", "--no-sync", "data")
    control = [*as_user, str(programs / "pg_ctl"), "--pgdata=data", "--log=log", "--silent"]
    run(data, *control, f"--options=-F -k {data} -p {os.environ['SHOP_PORT']}", "start")
    SERVERS.callback(subprocess.run, [*control, "stop"], cwd=data)


WEB = ["npm install", "npm run lint", "npx tsc --noEmit", "npm test"]
API = ["pip install -r requirements.txt", "ruff check .", "pytest"]
TYPESCRIPT = Project(
    lambda root: write(root, {**typescript_files(), **workflow({".": WEB})}),
    "src/orders7.ts",
    "  let sum = 0;\n",
    "  sum += 0 * {};\n",
    "npm install",
    " && ".join(WEB[1:]),
)
WORKSPACE = Project(
    lambda root: write(root, rust_files()),
    "crates/part2/src/orders7.rs",
    "pub fn total(text: &str) -> u64 {\n",
    "    let text = &text[..text.len().min(usize::MAX - {})];\n",
    "cargo fetch",
    "cargo test --workspace --no-fail-fast",
)


def django(apps: int, cases: int) -> Project:
    def fill(root: Path) -> None:
        start_postgres()
        write(root, {**django_files(apps, cases), **workflow({".": API})})

    return Project(
        fill,
        "shop7/pricing.py",
        "def with_tax_7(cents: int, percent: int = 19) -> int:\n",
        "    cents += 0 * {}\n",
        "python3 -m venv .venv && .venv/bin/pip install --requirement requirements.txt",
        ".venv/bin/ruff check . && .venv/bin/pytest",
    )


DJANGO, LONG_SUITE = django(12, 20), django(40, 150)


def fill_monorepo(root: Path) -> None:
    start_postgres()
    write(root / "api", django_files(12, 20))
    write(root / "web", typescript_files())
    write(root, {"docs/guide.md": "# Guide\n", **workflow({"api": API, "web": WEB})})


MONOREPO = Project(
    fill_monorepo,
    "docs/guide.md",
    "# Guide\n",
    "Step {}.\n",
    f"(cd api && {DJANGO.setup}) && (cd web && {TYPESCRIPT.setup})",
    f"(cd api && {DJANGO.test}) && (cd web && {TYPESCRIPT.test})",
)
