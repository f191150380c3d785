"""The flags of `ralph merge`."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class MergeOptions:
    into: str | None = None
    squash: bool = False
    message: str | None = None
    unfinished: bool = False
    verify: Sequence[str] = ()
    setup: Sequence[str] = ()
    copy: Sequence[str] = ()
    no_hooks: bool = False
    dry_run: bool = False
