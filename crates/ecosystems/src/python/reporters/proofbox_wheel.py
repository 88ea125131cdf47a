"""Prints each import in a wheel of a module that the project has and the wheel lacks."""

from __future__ import annotations

import ast
import os
import sys
import zipfile
from typing import Iterator


def imports(nodes: list[ast.stmt], package: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Leaves out those under `try` and `if`, which may be optional."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else []
            module = start + (node.module.split(".") if node.module else [])
            yield node.lineno, module
            yield from ((node.lineno, [*module, alias.name]) for alias in node.names)
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield from imports(node.body, package)


def main(path: str) -> int:
    wheel, errors = zipfile.ZipFile(path), set()
    shipped = set(wheel.namelist())
    packages = {name.split("/")[0] for name in shipped}
    has_top_modules = any(name.endswith(".py") for name in packages)
    for name in shipped:
        root = next((root for root in ("", "src/", "lib/") if os.path.isfile(root + name)), None)
        if root is None or not name.endswith(".py"):
            continue
        try:
            statements = ast.parse(wheel.read(name)).body
        except SyntaxError:
            continue
        for line, module in imports(statements, name.split("/")[:-1]):
            for file in ("/".join(module) + ending for ending in (".py", "/__init__.py")):
                is_own = module and (module[0] in packages or has_top_modules) and os.path.isfile(root + file)
                if is_own and file not in shipped:
                    errors.add(f"{root}{name}:{line}: this imports {root}{file}, which the wheel would lack")
    print("\n".join(sorted(errors)))
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
