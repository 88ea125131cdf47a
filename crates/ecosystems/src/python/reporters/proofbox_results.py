"""Describes what a caller can see of a result."""

import functools
import itertools
import types
from collections.abc import Iterator, Mapping, Sized
from typing import Any, Dict, List, Tuple

from proofbox_values import Encoder, TooLarge, attributes, name_of, without_addresses

MAX_ITEMS = 50
RECORD_SIGNS = ("__dataclass_fields__", "__attrs_attrs__", "__pydantic_fields__")


def drained(iterator: Any) -> Tuple[str, List[Any]]:
    """Its first items, and the name of the conversion that gives them."""
    items = list(itertools.islice(iterator, MAX_ITEMS + 1))
    return "list()" if len(items) <= MAX_ITEMS else "first()", items[:MAX_ITEMS]


@functools.lru_cache(maxsize=None)
def conversions(kind: Any) -> List[Tuple[str, Any]]:
    """The public ways to look at an object of this class, other than its attributes."""
    found: List[Tuple[str, Any]] = []
    found += [(f"{base.__name__}()", base) for base in (int, float, bytes) if issubclass(kind, base)]
    if issubclass(kind, Mapping):
        found.append(("dict()", dict))
    elif issubclass(kind, (set, frozenset)):
        found.append(("set()", set))
    elif issubclass(kind, Sized) and hasattr(kind, "__iter__") and not issubclass(kind, (str, bytes)):
        found.append(("list()", list))
    # A generated text only repeats the fields, new and private ones too.
    is_record = any(hasattr(kind, name) for name in RECORD_SIGNS)
    found += [("str()", str)] * ("__str__" in vars(kind) if is_record else kind.__str__ is not object.__str__)
    found += [("repr()", repr)] * (kind.__repr__ is not object.__repr__ and not found and not is_record)
    for name in dir(kind):
        member = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
        if not name.startswith("_") and isinstance(member, (property, functools.cached_property)):
            found.append((name, lambda value, name=name: getattr(value, name)))
    return found


class ResultEncoder(Encoder):
    def other(self, value: Any) -> Any:
        kind: Any = type(value)
        if isinstance(value, type) and name_of(value):
            return {"code": value.__name__}
        elif isinstance(value, (type, types.ModuleType, types.FunctionType, types.MethodType, functools.partial)):
            return {"opaque": "function"}
        elif isinstance(value, Iterator) and not hasattr(value, "read"):
            conversion, items = drained(value)
            return {"object": ["iterator", [[conversion, self.encode(items)]]]}
        state = attributes(value)
        fields = [[str(name), self.encode(item)] for name, item in state.items()]
        # Properties make new objects, which have properties again.
        for name, convert in conversions(kind) if len(self.open) < 4 else []:
            try:
                if name not in state and (name.endswith(")") or len(self.open) < 2):
                    fields.append([name, self.encode(convert(value))])
            except TooLarge:
                raise
            except Exception as error:
                fields.append([name, {"object": [type(error).__name__, []]}])
        fields.sort(key=lambda field: field[0].endswith(")"))
        name = "object" if kind.__name__.startswith("_") else kind.__name__
        return {"object": [name, fields]} if fields or hasattr(value, "__dict__") else {"opaque": name}


def fields_of(error: BaseException) -> Any:
    """Its numbers, flags and short codes. Other fields mostly repeat the message, or hold the input."""
    fields = {name: value for name, value in attributes(error).items() if isinstance(value, (int, str, type(None)))}
    kept = [name for name, value in fields.items() if not (isinstance(value, str) and " " in value)]
    return {"object": ["error", [[name, described(fields[name])] for name in kept]]}


def printed(value: Any) -> Dict[str, str]:
    """A result's own text, if a test could compare with it."""
    try:
        text = repr(value)
    except Exception:
        return {}
    return {"": text} if len(text) < 200 and text == without_addresses(text) else {}


def described(value: Any) -> Any:
    try:
        return ResultEncoder().encode(value)
    except Exception:
        return {"opaque": type(value).__name__}
