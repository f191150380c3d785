"""The `sitecustomize` of a command that runs in a copy. Any Python 3 may run this file, so it uses no newer syntax.

It points the editable installs of an interpreter that ralph could not copy, such as conda's, at the copy.
"""

import os
import sys


def _redirect(base: str, roots: "list[str]") -> None:
    def moved(path: str) -> str:
        real = os.path.realpath(path) if path.startswith("/") and not path.startswith(base) else ""
        return base + real if any((real + "/").startswith(root + "/") for root in roots) else path

    sys.path[:] = map(moved, sys.path)
    for name, module in list(sys.modules.items()):
        if "editable" in name:  # the import hooks of setuptools, and of the `editables` package
            finder = getattr(module, "RedirectingFinder", None)
            tables = [getattr(module, "MAPPING", {}), getattr(module, "NAMESPACES", {})]
            for table in [*tables, getattr(finder, "_redirections", {})]:
                for key, value in table.items():
                    table[key] = moved(value) if isinstance(value, str) else list(map(moved, value))


def _run_the_one_that_this_hides() -> None:
    own = sys.modules.pop(__name__)
    sys.path[:] = [path for path in sys.path if not __file__.startswith(path + "/sitecustomize.")]
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = own


if __name__ == "sitecustomize":
    _base, *_roots = os.environ.get("RALPH_COPY", "").split("\n")
    _redirect(_base, _roots)
    _run_the_one_that_this_hides()
