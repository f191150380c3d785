"""What a writer may look through with `--context`."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ralph.looks import Look, Looking
from ralph.loops.refine.settings import RefineSettings
from ralph.loops.refine.writing.withholding import withheld
from ralph.protocol import Context
from ralph.search.context_files import ContextFiles
from ralph.search.files import list_context, short_name

_TURNS = 4
_MAP = 2000
_CLOCK_LAG = 10_000_000
"""In nanoseconds. Files are stamped by a coarser clock."""


class Project:
    def __init__(self, settings: RefineSettings) -> None:
        self._settings = settings
        self._written: Sequence[str] = ()
        self._files = ContextFiles(
            settings.context, Path(settings.cwd), lambda files: withheld(settings, self._written, files)
        )

    def close(self) -> None:
        self._files.close()

    def watch(self, ctx: Context) -> Callable[[], tuple[str, ...]]:
        """Returns what names the files that were written meanwhile, if there is held-out data that could be in them."""
        settings, cwd = self._settings, Path(self._settings.cwd)
        if not (
            settings.checklist.metric and settings.checklist.metric.held_out and (settings.context or settings.sources)
        ):
            return tuple
        since = ctx.effect("before-scoring", int, time.time_ns) - _CLOCK_LAG

        def act() -> tuple[str, ...]:
            files = {*list_context(settings.context, cwd).files.values(), *map(Path, settings.sources)}
            return tuple(sorted(short_name(f, cwd) for f in files if f.exists() and f.stat().st_mtime_ns >= since))

        return lambda: ctx.effect("written", tuple[str, ...], act)

    def file_map(self, ctx: Context, written: Sequence[str]) -> str:
        self._written = written

        def act() -> str:
            from ralph.search.overview import file_map  # slow to load

            return file_map(self._files.index(ctx), _MAP)

        return ctx.effect("file-map", str, act) if self._settings.context else ""

    def looking(self, ctx: Context, earlier: Sequence[Look]) -> Looking | None:
        """For one call. The looks of earlier rounds are done again, which saves asking for them."""
        return Looking([], partial(self._files.show, ctx), _TURNS, earlier) if self._settings.context else None
