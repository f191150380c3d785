"""Rules about paths, given from the top of the work tree."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

_TEST = re.compile(
    r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test_[^/]*|conftest\.py)$|([._-](test|spec)s?|[a-z]Tests?)\.[^/.]+$"
)


def lineage(path: str) -> list[str]:
    """`a/b/c` gives `a`, `a/b` and `a/b/c`."""
    parts = path.rstrip("/").split("/")
    return ["/".join(parts[: end + 1]) for end in range(len(parts))]


def within(path: str, places: Collection[str]) -> bool:
    """Whether `places`, in which a folder ends in a slash, hold the path."""
    return bool(places) and (path in places or any(f"{folder}/" in places for folder in lineage(path)))


def matches(path: str, globs: Iterable[str]) -> bool:
    """A glob names files or whole folders. `*` may span folders, and `**/` may stand for none."""
    forms = {form for glob in globs for form in (glob, glob.replace("**/", ""))}
    return any(name == form or fnmatchcase(name, form) for form in forms for name in lineage(path))


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))
