"""Rules about paths, given from the top of the work tree."""

import re
from collections.abc import Collection

_TEST = re.compile(
    r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test_[^/]*|conftest\.py)$|([._-](test|spec)s?|[a-z]Tests?)\.[^/.]+$"
)


def lineage(path: str) -> list[str]:
    """`a/b/c` gives `a`, `a/b` and `a/b/c`."""
    parts = path.rstrip("/").split("/")
    return ["/".join(parts[: end + 1]) for end in range(len(parts))]


def within(path: str, places: Collection[str]) -> bool:
    """Whether `places`, in which a folder ends in a slash, hold the path."""
    return path in places or any(f"{folder}/" in places for folder in lineage(path))


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))
