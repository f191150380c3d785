"""`--repro` within a drill: the failure as evidence, and experiments. Each run of a command is an effect."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ralph.looks import Passage
from ralph.loops.drill.settings import DrillSettings
from ralph.protocol import Context
from ralph.search.files import list_context
from ralph.system.secrets import mask
from ralph.system.text import clip, decode, newlines
from ralph.workspace.repro.experiments import Baseline, Edit, Repro, Trial

FIX, OUTPUT, FIRST_BAD_COMMIT = "fix.patch", "repro.txt", "first-bad-commit.txt"
_EVIDENCE = {OUTPUT: "repro:output", FIRST_BAD_COMMIT: "repro:first-bad-commit"}
_SHOWN = 7000
TIMEOUT = 2 * 60.0
"""For one run of the command, without `--call-timeout`. A hang is a symptom, and must leave time to find its cause."""


def reproduced(ctx: Context) -> list[Passage]:
    """What round 0 found, as every later call sees it."""
    texts = {path: decode(data, name).text for name, path in _EVIDENCE.items() if (data := ctx.read(name))}
    return [Passage(path, 1, clip(newlines(text), _SHOWN)) for path, text in texts.items()]


class Prover:
    def __init__(self, settings: DrillSettings, cwd: Path, timeout: float | None) -> None:
        self._settings, self._cwd = settings, cwd
        self._repro = Repro(cwd, settings.repro, settings.verify, timeout or TIMEOUT) if settings.repro else None

    def reproduce(self, ctx: Context) -> dict[str, str]:
        """Round 0's state files. Raises `RalphError` if the problem does not show."""
        if not (repro := self._repro):
            return {}
        baseline = ctx.effect("repro", Baseline, partial(repro.baseline, ctx), key=repro.command)
        for warning in baseline.warnings:
            ctx.say(warning, warning=True)
        files = {OUTPUT: f"$ {mask(repro.command)[0]}\n{baseline.output.rstrip()}\n(exit code {baseline.code})\n"}
        if good := self._settings.good:
            files[FIRST_BAD_COMMIT] = ctx.effect(
                "bisect", str, lambda: repro.first_bad_commit(ctx, good, self._in_context()), key=good
            )
        return files

    def try_each(self, ctx: Context, experiments: Sequence[Sequence[Edit]]) -> list[Trial | None]:
        """One after the other, since commands may share a port or a database. Equal ones are run once."""
        trials: dict[tuple[Edit, ...], Trial] = {}
        for slot, edits in enumerate(map(tuple, experiments), 1):
            if self._repro and edits and edits not in trials:
                act = partial(self._repro.experiment, ctx, edits)
                trials[edits] = ctx.effect(f"experiment-{slot}", Trial, act, key=repr(edits))
                if trials[edits].outcome == "confirmed":  # the judge may pick another answer
                    ctx.save(f"experiment-{slot}.patch", trials[edits].patch)
        return [trials.get(tuple(edits)) for edits in experiments]

    def _in_context(self) -> Callable[[Path], bool]:
        """A file that is gone counts if it was in one of the context's folders."""
        listing = list_context(self._settings.context, self._cwd)
        files = set(listing.files.values())
        return lambda path: path in files if os.path.lexists(path) else any(map(path.is_relative_to, listing.folders))
