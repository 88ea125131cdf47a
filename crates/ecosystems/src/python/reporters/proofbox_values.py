"""Turns Python's values into proofbox's: an argument into what rebuilds it, and a result into what it shows."""

import enum
import re
import sys
import types
from typing import Any, Callable, Dict, List, Optional, Tuple

MAX_PARTS = 1500
MAX_TEXT = 20000
MAX_DEPTH = 12
TEST_MODULE = re.compile(r"(^|[._])(tests?|conftest|mock)([._]|$)|^__main__$")

# For types of the standard library: the arguments from which their constructor makes an equal value.
ARGUMENTS: Dict[str, Callable[[Any], Tuple[Any, ...]]] = {
    "builtins.bytearray": lambda value: (bytes(value),),
    "builtins.complex": lambda value: (value.real, value.imag),
    "builtins.frozenset": lambda value: (set(value),),
    "builtins.range": lambda value: (value.start, value.stop, value.step),
    "builtins.slice": lambda value: (value.start, value.stop, value.step),
    "collections.Counter": lambda value: (dict(value),),
    "collections.OrderedDict": lambda value: (list(value.items()),),
    "collections.defaultdict": lambda value: (value.default_factory, dict(value)),
    "collections.deque": lambda value: (list(value), value.maxlen),
    "datetime.date": lambda value: (value.year, value.month, value.day),
    "datetime.datetime": lambda value: (*value.timetuple()[:6], value.microsecond, *filter(None, [value.tzinfo])),
    "datetime.time": lambda value: (value.hour, value.minute, value.second, value.microsecond, value.tzinfo),
    "datetime.timedelta": lambda value: (value.days, value.seconds, value.microseconds),
    "datetime.timezone": lambda value: (value.utcoffset(None),),
    "decimal.Decimal": lambda value: (str(value),),
    "fractions.Fraction": lambda value: (value.numerator, value.denominator),
    "io.BytesIO": lambda value: (value.getvalue(),),
    "io.StringIO": lambda value: (value.getvalue(),),
    "pathlib.PosixPath": lambda value: (str(value),),
    "pathlib.PurePosixPath": lambda value: (str(value),),
    "uuid.UUID": lambda value: (str(value),),
    "zoneinfo.ZoneInfo": lambda value: (value.key,),
}


class TooLarge(Exception):
    pass


def without_addresses(text: str) -> str:
    text = text[:MAX_TEXT].encode(errors="backslashreplace").decode()
    return re.sub(r" at 0x[0-9a-f]+", "", text) if "0x" in text else text


def name_of(thing: Any) -> Optional[Dict[str, str]]:
    """How a class or a function is imported, unless tests define it."""
    module, name = getattr(thing, "__module__", None) or "builtins", getattr(thing, "__qualname__", "<")
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    if found is not thing or TEST_MODULE.search(module):
        return None
    return {"module": "" if module == "builtins" else module, "name": name}


def attributes(value: Any) -> Dict[str, Any]:
    """Runs no code of the value's class."""
    found = {}
    for kind in type(value).__mro__:
        for name, member in vars(kind).items():
            try:
                if name == "__dict__":
                    found.update(member.__get__(value))
                elif isinstance(member, types.MemberDescriptorType) and "__slots__" in vars(kind):
                    found[name] = member.__get__(value)
            except (AttributeError, TypeError):
                pass
    return found


class Encoder:
    """Handles what is built in. Subclasses handle other objects."""

    def __init__(self) -> None:
        self.parts = 0
        self.open: List[int] = []

    def other(self, value: Any) -> Any:
        raise NotImplementedError

    def encode(self, value: Any) -> Any:
        self.parts += 1
        kind = type(value)
        if self.parts > MAX_PARTS:
            raise TooLarge
        elif kind is str:
            return {"text": without_addresses(value)}
        elif kind is int:
            return {"int": value} if abs(value) < 2**63 else {"code": hex(value)[:MAX_TEXT]}
        elif value is None:
            return "null"
        elif kind is bool:
            return {"bool": value}
        elif kind is float:
            return {"float": repr(value)}
        elif kind is bytes:
            return {"bytes": list(value[:MAX_TEXT])}
        elif id(value) in self.open or len(self.open) > MAX_DEPTH:
            return {"opaque": kind.__name__}
        self.open.append(id(value))
        try:
            return self.of_kind(value, kind) or self.other(value)
        finally:
            self.open.pop()

    def of_kind(self, value: Any, kind: type) -> Any:
        """`None` unless the kind is one of Python's own."""
        if kind is list or kind is tuple:
            return {kind.__name__: [self.encode(item) for item in kind(value)]}
        elif kind is set:
            return {"set": sorted(map(self.encode, value), key=str)}
        elif kind is dict:
            return {"map": [[self.encode(key), self.encode(item)] for key, item in dict.items(value)]}
        elif isinstance(value, enum.Enum) and name_of(kind) and str(value.name).isidentifier():
            return {"name": {"module": kind.__module__, "name": f"{kind.__qualname__}.{value.name}"}}
        elif kind is re.Pattern:
            return self.made({"module": "re", "name": "compile"}, (value.pattern, int(value.flags)))
        module = kind.__module__.lstrip("_").split(".")[0]
        arguments = ARGUMENTS.get(f"{module}.{kind.__name__}")
        name = {"module": module.replace("builtins", ""), "name": kind.__name__}
        return arguments and self.made(name, arguments(value))

    def made(self, name: Dict[str, str], args: Any = (), keywords: Any = ()) -> Any:
        call = {"name": name, "args": list(map(self.encode, args))}
        return {"made": {"call": {**call, "keywords": [[key, self.encode(item)] for key, item in keywords]}}}
