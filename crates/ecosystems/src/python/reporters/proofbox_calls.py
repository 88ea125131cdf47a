"""Records the calls that tests make into the project's functions. The collector of markers loads it at the first one.

An object is recorded as the call that made it and the public methods that were called on it since.
"""

import ast
import builtins
import inspect
import io
import os
from json import dumps
from types import CodeType, FrameType, FunctionType
from typing import Any, Dict, Optional, Set, Tuple

from proofbox_values import TEST_MODULE, Encoder, attributes, name_of

PATH = os.environ.get("PROOFBOX_OUT", "/proofbox/out") + "/calls"
MAX_STEPS = 12
MAX_LINE = 8000
# A file that is open for reading is rebuilt in memory.
FILES: Dict[type, str] = {io.TextIOWrapper: "StringIO", io.BufferedReader: "BytesIO"}

# Tests replace these with mocks.
_open, _write, _close, _read_file = os.open, os.write, os.close, open

# By an object's id and type, so that none is kept alive.
histories: Dict[Tuple[int, type], Dict[str, Any]] = {}
methods: Set[CodeType] = set()
written: Set[int] = set()
sources: Dict[CodeType, Optional[str]] = {}
lambdas: Dict[str, Dict[int, Any]] = {}


def source_of(function: FunctionType) -> Optional[str]:
    """The text of a lambda that is alone on its line, and uses only its arguments and what is built in."""
    code = function.__code__
    if code.co_filename not in lambdas:
        lambdas[code.co_filename] = {}
        with _read_file(code.co_filename, "rb") as file:
            for node in ast.walk(ast.parse(file.read())):
                if isinstance(node, ast.Lambda):
                    lambdas[code.co_filename].setdefault(node.lineno, []).append(node)
    found = lambdas[code.co_filename].get(code.co_firstlineno, [])
    used = {node.id for one in found for node in ast.walk(one) if isinstance(node, ast.Name)}
    is_closed = all(name in code.co_varnames or hasattr(builtins, name) for name in used)
    return f"({ast.unparse(found[0])})" if len(found) == 1 and is_closed else None


def class_name(kind: type) -> Optional[Dict[str, str]]:
    """A class that a test derives from one of the project's stands for that."""
    return next(filter(None, map(name_of, kind.__mro__[:-1])), None)


class ArgumentEncoder(Encoder):
    def other(self, value: Any) -> Any:
        kind, opaque = type(value), {"opaque": type(value).__name__}
        if (id(value), kind) in histories:
            history = histories[id(value), kind]
            return {"made": {"call": history["call"], "then": list(history["then"])}}
        elif kind is FunctionType and value.__name__ == "<lambda>":
            if value.__code__ not in sources:
                sources[value.__code__] = source_of(value)
            return {"code": sources[value.__code__]} if sources[value.__code__] else opaque
        elif kind in FILES and "r" in value.mode and os.path.getsize(value.name) < MAX_LINE / 2:
            with _read_file(value.name, "r" if kind is io.TextIOWrapper else "rb") as file:
                return self.made({"module": "io", "name": FILES[kind]}, [file.read()])
        elif issubclass(kind, type) or kind is FunctionType or kind is type(len):
            return {"name": name_of(value)} if name_of(value) else opaque
        bases = (self.of_kind(value, base) for base in kind.__mro__[1:])
        return self.by_signature(value) or next(filter(None, bases), opaque)

    def by_signature(self, value: Any) -> Any:
        """Passes the object's attributes to the parameters of the same names, as for a data class."""
        kind, name = type(value), name_of(type(value))
        if name and issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return self.made(name, keywords=zip(kind._fields, value))
        elif not name or not isinstance(kind.__init__, FunctionType) or TEST_MODULE.search(kind.__module__):
            return None
        state, keywords = attributes(value), []
        for key, parameter in inspect.signature(kind).parameters.items():
            known = [state[own] for own in (key, "_" + key) if own in state]
            if known and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                keywords += [(key, known[0])] * (known[0] is not parameter.default)
            elif parameter.default is parameter.empty:
                return None
        return self.made(name, keywords=keywords)


def encoded(value: Any) -> Any:
    try:
        return ArgumentEncoder().encode(value)
    except Exception:
        return {"opaque": type(value).__name__}


def arguments(frame: FrameType, skipped: int) -> Dict[str, Any]:
    names, rest, rest_keywords, values = inspect.getargvalues(frame)
    further = list(values.get(rest or "", ()))
    positional = frame.f_code.co_argcount if further else max(frame.f_code.co_posonlyargcount, skipped)
    keywords = [(name, values[name]) for name in names[positional:]] + list(values.get(rest_keywords or "", {}).items())
    args = ([values[name] for name in names[:positional]] + further)[skipped:]
    return {"args": list(map(encoded, args)), "keywords": [[name, encoded(value)] for name, value in keywords]}


def first_argument(frame: FrameType) -> Any:
    first = frame.f_locals.get(frame.f_code.co_varnames[0])
    return first if frame.f_code.co_argcount else first and first[0]


def is_inside_method(frame: FrameType, receiver: Any) -> bool:
    caller = frame.f_back
    while caller and not (caller.f_code in methods and first_argument(caller) is receiver):
        caller = caller.f_back
    return caller is not None


def record(function: int, frame: FrameType, first: str) -> None:
    """`first` says what the function's first parameter is."""
    line: Dict[str, Any] = {"call": {"function": function, **arguments(frame, int(first != "argument"))}}
    receiver: Any = first_argument(frame) if first in ("class", "new", "receiver") else None
    kind: Any = receiver if first == "class" else type(receiver)
    key = (id(receiver), kind)
    if first in ("new", "receiver"):
        methods.add(frame.f_code)
    if first == "receiver" and key not in histories and kind.__init__ is object.__init__ and class_name(kind):
        histories[key] = {"call": {"name": class_name(kind)}, "then": []}
    if first == "receiver":
        line["receiver"] = encoded(receiver)
    elif first in ("class", "new"):
        line["call"]["name"] = class_name(kind)
        is_outermost = first == "class" or inspect.unwrap(kind.__init__).__code__ is frame.f_code
        if not line["call"]["name"] or not is_outermost:
            return
    if first == "new":
        histories[key] = {"call": line["call"], "then": []}
    elif first == "receiver" and key in histories and not is_inside_method(frame, receiver):
        is_query = frame.f_code.co_name in ("__repr__", "__str__", "__len__", "__eq__", "__hash__", "__iter__")
        steps = histories[key]["then"]
        steps += [line["call"]] * (len(steps) < MAX_STEPS and not is_query)
    text = dumps(line)
    if len(text) < MAX_LINE and hash(text) not in written:
        written.add(hash(text))
        file = _open(PATH, os.O_WRONLY | os.O_APPEND)
        _write(file, text.encode() + b"\n")
        _close(file)
