"""Starts proofbox's hook where no `.pth` file has, then gives way to the sitecustomize that this one hides."""

# One block, which a coverage tool that starts with the interpreter leaves out as a whole.
with open("/proofbox/tools/python/proofbox_hook.py", "rb") as hook:  # pragma: no cover
    import os
    import sys

    exec(compile(hook.read(), "<proofbox_hook>", "exec"), {"__name__": "proofbox_hook"})
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    # If there is no other, `site` ignores the ImportError.
    del sys.modules["sitecustomize"]
    __import__("sitecustomize")
