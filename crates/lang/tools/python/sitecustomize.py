"""Starts proofbox's hook in every interpreter, then runs the sitecustomize that this one hides."""

import os
import sys
from importlib.machinery import PathFinder

import proofbox_hook  # noqa: F401

_here = os.path.dirname(__file__)
_hidden = PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != _here])
if _hidden is not None and _hidden.loader is not None:
    from importlib.util import module_from_spec

    _hidden.loader.exec_module(module_from_spec(_hidden))
