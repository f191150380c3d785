"""The flags of `ralph merge`."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace


@dataclass(frozen=True, kw_only=True)
class MergeOptions:
    into: str | None = None
    squash: bool = False
    message: str | None = None
    unfinished: bool = False
    verify: Sequence[str] = ()
    setup: Sequence[str] = ()
    copy: Sequence[str] = ()
    copy_from_top: Sequence[str] = ()
    """No flag: `copy`, from the top of the work tree."""
    no_hooks: bool = False
    dry_run: bool = False

    def as_typed(self) -> str:
        """For the command that tries again."""
        words: list[str] = []
        for name, value in asdict(replace(self, dry_run=False, copy_from_top=())).items():
            flag, texts = f"--{name.replace('_', '-')}", [value] if isinstance(value, str) else value or ()
            words += [flag] if value is True else [word for text in texts for word in (flag, text)]
        return shlex.join(words)
