"""Fails if files of one crate import each other, directly or through others. Re-exports are followed."""

import re
import sys
from pathlib import Path

import graphlib

Name = tuple[str, ...]
USE = re.compile(r"^(?:pub\S* )?use ([^;]+);", re.MULTILINE)


def leaves(tree: str, prefix: Name = ()) -> list[Name]:
    """The paths that one `use` declaration names."""
    head, brace, rest = tree.strip().partition("{")
    prefix += tuple(part for part in head.split(" as ")[0].split("::") if part not in ("", "self"))
    if not brace:
        return [prefix] if head else []
    found: list[Name] = []
    depth, item = 0, ""
    for letter in rest[:-1] + ",":
        depth += (letter == "{") - (letter == "}")
        if letter == "," and depth == 0:
            found += leaves(item, prefix)
            item = ""
        else:
            item += letter
    return found


class Crate:
    def __init__(self, source: Path) -> None:
        self.code: dict[Name, str] = {}
        for file in source.rglob("*.rs"):
            parts = file.relative_to(source).with_suffix("").parts
            code = re.sub(r"//.*", "", file.read_text()).partition("#[cfg(test)]\nmod tests {")[0]
            self.code[parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts] = code

    def imports(self, module: Name) -> list[Name]:
        return [path for tree in USE.findall(self.code[module]) for path in leaves(tree)]

    def definer(self, module: Name, path: Name) -> Name | None:
        """The module that defines what `module` calls `path`, if that is in this crate."""
        if path[0] == "crate":
            module, path = (), path[1:]
        elif path[0] != "super" and (*module, path[0]) not in self.code:
            return None
        while path and (path[0] == "super" or (*module, path[0]) in self.code):
            module, path = module[:-1] if path[0] == "super" else (*module, path[0]), path[1:]
        exported = next((one for one in self.imports(module) if path and one[-1] == path[0]), None)
        return module if exported is None else self.definer(module, exported + path[1:])

    def dependencies(self, module: Name) -> set[Name]:
        body = re.sub(r"^(?:pub\S* )?mod \w+;", "", USE.sub("", self.code[module]), flags=re.MULTILINE)
        used = [path for path in self.imports(module) if re.search(rf"\b{re.escape(path[-1])}\b", body)]
        used += [tuple(path.split("::")) for path in re.findall(r"\b[a-z_]+(?:::\w+)+", body)]
        found = (self.definer(module, path) for path in used)
        return {one for one in found if one is not None and one != module}


def main() -> int:
    status = 0
    for source in sorted(Path(__file__).parents[2].glob("crates/*/src")):
        crate = Crate(source)
        try:
            graphlib.TopologicalSorter({module: crate.dependencies(module) for module in crate.code}).prepare()
        except graphlib.CycleError as error:
            cycle = " -> ".join("::".join(("crate", *module)) for module in reversed(error.args[1]))
            print(f"{source.parent.name} has an import cycle: {cycle}; move what they share into a file of its own")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
