"""The `sitecustomize` of a command that runs in a copy or a linked work tree: it points editable installs there.

Any Python 3 may run this file, so it uses no newer syntax.
"""

import os
import sys


def _inside(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder + "/")


def _in_copy(path: str) -> str:
    base, *roots = os.environ.get("RALPH_COPY", "").split("\n")
    real = os.path.realpath(path) if path.startswith("/") and not path.startswith(base) else ""
    return base + real if any(_inside(real, root) for root in roots) else path


def _in_work_tree(path: str) -> str:
    """An interpreter that lies in the main work tree keeps its own library and packages."""
    main, _, linked = os.environ.get("RALPH_WORKTREE", "").partition("\n")
    real = os.path.realpath(path) if path.startswith("/") else ""
    prefixes = [os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)]
    stays = [linked, *(prefix + "/lib" for prefix in prefixes if _inside(prefix, main))]
    rest = real[len(main) :]
    is_own = main and _inside(real, main) and "-packages" not in rest and not rest.startswith("/.git/")
    return linked + rest if is_own and not any(_inside(real, folder) for folder in stays) else path


def _redirect() -> None:
    def moved(path: str) -> str:
        return _in_work_tree(_in_copy(path))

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
    _redirect()
    _run_the_one_that_this_hides()
