"""The user's version of each check that the run has changed, and trying a command with those on the new code."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from ralph.loops.run.changes import shown
from ralph.loops.run.check_edits import (
    fails_to_build,
    lacks_the_check,
    missing_modules,
    only_adds,
    signs_of_gaming,
    without_check_edits,
)
from ralph.protocol import Context
from ralph.system.globs import is_cache, matches
from ralph.system.text import MB
from ralph.workspace.checks import EXPECTED, PROGRAM, SCRIPT, SETTINGS, TEST, Checks
from ralph.workspace.copies import is_installed
from ralph.workspace.project.paths import is_test, within
from ralph.workspace.project.snapshot import Version, size_of
from ralph.workspace.project.starting_point import StartingPoint
from ralph.workspace.project.work_tree import WorkTree
from ralph.workspace.repro.scratch import Scratch
from ralph.workspace.suite_files import CODE

_BUILD = "build"
"""The kind of an edit to a makefile that leaves the checks' own rules alone. It may still change what they test."""
_BUILD_INPUT = re.compile(r"[ \t]+(?:([\w./-]+)\.(?:c|cc|cpp|h|hpp|o)\b|-[lL][\w./+-]+)")


class _Original(msgspec.Struct, frozen=True):
    version: Version | None
    """None for a file that the run made."""
    kind: str
    whole: bool
    """Whether all of the file is a check, and not just a part."""
    adds: bool = False
    """The run has only added tests or fixtures, or changed how the program is built."""
    left: str = ""
    """The hash of the file as the run left it. If it differs later, the user has made it theirs."""


class _Record(msgspec.Struct, frozen=True):
    """Kept in the project's git directory, under a name that the run's state holds."""

    changed: dict[str, _Original] = {}
    named: dict[str, str] = {}
    """The kind of each script that a command has named, even if it no longer does."""
    added: list[str] = []
    """The run's own files under `--freeze`."""
    gaming: dict[str, int] = {}
    """Source files with more signs of gaming the tests than they had, and how many they had."""
    start: StartingPoint | None = None
    """Of the latest round."""


class ChangedChecks(msgspec.Struct, frozen=True, omit_defaults=True):
    """How the checks differ from the user's."""

    record: str = ""
    additions: list[str] = []
    altered: list[str] = []
    tests: list[str] = []
    """The user's tests among the `altered`."""
    test_aware: list[str] = []


class Trial(msgspec.Struct, frozen=True):
    outcome: Literal["passed", "failed", "absent", "unknown"]
    """`absent` if the user had no such check, and `unknown` if theirs cannot be tried on this code."""
    code: int = 0
    seconds: float = 0.0
    timed_out: bool = False
    output: str = ""
    by_the_build: bool = False
    """It passes once the program is built the new way, and that may be the very fix."""


class OriginalChecks:
    def __init__(self, work: WorkTree, cwd: Path, record: str) -> None:
        self._work, self._top, self._cwd = work, work.top, cwd.resolve()
        self._record = work.backups.recall(record, _Record) if record else _Record()

    @property
    def added(self) -> list[str]:
        return self._record.added

    def before_the_agent(self, commands: Sequence[str]) -> str:
        """Returns the name of the record."""
        record, checks = self._record, Checks(self._top, self._cwd, commands)
        files = {*checks.named.runs, *checks.named.arguments, *checks.named.compared}
        kinds = {self._name(path): _kind(checks, path) for path in files if path.is_relative_to(self._top)}
        named = {name: kind for name, kind in kinds.items() if kind in (SCRIPT, EXPECTED)}
        changed = {path: one for path, one in record.changed.items() if one.left == self._hash(path)}
        return self._store(replace(record, changed=changed, named=record.named | named))

    def after_the_agent(
        self, commands: Sequence[str], begun: StartingPoint, paths: Collection[str], freeze: Sequence[str]
    ) -> ChangedChecks:
        work, record, mark = self._work, self._record, self._work.with_others(begun)
        before, theirs = work.starts.recall(mark), work.repo.commits.differing(begun.head, mark.head)
        ignored = set(before.ignored)
        hidden = [path for path in work.scan().ignored if not (path.endswith("/") or within(path, ignored))]
        versions = self._versions(mark, {*paths, *hidden} - set(before.output))
        new = [path for path, version in versions.items() if version is None and matches(path, freeze)]
        changed = {path: one for path, one in record.changed.items() if path not in theirs}
        self._record = replace(record, changed=changed, added=sorted({*record.added, *new} - set(theirs)), start=mark)
        self._take_in(commands, versions)
        return self._summary()

    def after_the_commands(self, commands: Sequence[str]) -> ChangedChecks:
        """They run the agent's code, which may have rewritten a check."""
        if mark := self._record.start:
            known = {*self._work.starts.recall(mark).dirty, *self._record.changed}
            edited = [path for path, status in self._work.scan().dirty.items() if status.in_head and path not in known]
            self._take_in(commands, self._versions(mark, edited))
        return self._summary()

    def try_out(self, ctx: Context, command: str, commands: Sequence[str], began: float) -> Trial:
        """What was built since the run `began` is built again, as the user's checks would have it."""
        self.after_the_commands(commands)
        scratch, checks = Scratch(self._cwd, [command], None), Checks(self._top, self._cwd, commands)
        files = {self._top / path: self._content(checks, path, one) for path, one in self._record.changed.items()}
        done = scratch.run(ctx, command, files, rebuild_since=began)
        trial = Trial("passed", done.code, round(done.seconds, 3), done.timed_out, done.stdout)
        if done.ok:
            return trial
        removed = [path.name for path, data in files.items() if data is None]
        if lacks_the_check(done.stdout, removed):
            return replace(trial, outcome="absent")
        if self._outgrew_its_settings(checks, done.stdout) or not scratch.run(ctx, command).ok:
            return replace(trial, outcome="unknown")
        builds = {self._top / path for path, one in self._record.changed.items() if one.kind == _BUILD}
        rest = {path: data for path, data in files.items() if path not in builds}
        by_the_build = bool(builds) and (not rest or scratch.run(ctx, command, rest, rebuild_since=began).ok)
        return replace(trial, outcome="failed", by_the_build=by_the_build)

    def _outgrew_its_settings(self, checks: Checks, output: str) -> bool:
        """Whether the user's makefile cannot build the new code, or their settings do not find where it now lies."""
        changed = self._record.changed
        if fails_to_build(output) and any(self._top / path in checks.named.make for path in changed):
            return True
        if not (missing := missing_modules(output)) or all(one.kind == TEST for one in changed.values()):
            return False
        listed = os.fsdecode(self._work.repo.git("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
        sources = (Path(name) for name in listed.split("\0") if name.endswith(".py") and not is_test(name))
        return any(missing.intersection(path.with_suffix("").parts) for path in sources if (self._top / path).exists())

    def _versions(self, mark: StartingPoint, paths: Collection[str]) -> dict[str, Version | None]:
        """As the round found them. None for a file that was not there."""
        versions = self._work.versions(mark, list(filter(self._is_source, paths)))
        tracked = self._work.repo.commits.items(mark.head, versions)
        return {path: one if tracked[path] or one.uncommitted else None for path, one in versions.items()}

    def _take_in(self, commands: Sequence[str], versions: Mapping[str, Version | None]) -> None:
        checks = Checks(self._top, self._cwd, commands)
        changed, gaming = dict(self._record.changed), dict(self._record.gaming)
        for path, found in versions.items():
            file, version = self._top / path, changed.pop(path).version if path in changed else found
            kind = _kind(checks, file, is_new=version is None) or self._record.named.get(path)
            if not kind and size_of(file) > MB:
                continue
            old, new = self._work.read(path, version) if version else None, self._read(path)
            if old != new and (original := self._compare(checks, path, kind, version, old, new)):
                changed[path] = original
            if not kind and re.fullmatch(rf"{CODE}|\.h(pp)?", file.suffix):
                had = gaming.pop(path, signs_of_gaming(_text(old)))
                gaming |= {path: had} if signs_of_gaming(_text(new)) > had else {}
        self._record = replace(self._record, changed=changed, gaming=gaming)

    def _summary(self) -> ChangedChecks:
        changed = self._record.changed
        altered = sorted(path for path, one in changed.items() if not one.adds)
        return ChangedChecks(
            self._store(self._record),
            additions=shown(sorted(set(changed) - set(altered))),
            altered=shown(altered),
            tests=shown([p for p in altered if changed[p].version and (changed[p].kind == TEST or is_test(p))]),
            test_aware=shown(sorted(self._record.gaming)),
        )

    def _compare(
        self, checks: Checks, path: str, kind: str | None, version: Version | None, old: bytes | None, new: bytes | None
    ) -> _Original | None:
        """How the file differs from the user's `version`, if it does so as a check. `kind` is that of all of it."""
        file, before, after = self._top / path, _text(old), _text(new)
        if kind:
            is_for_tests = kind == TEST or file.name == "conftest.py"
            adds = (kind == TEST and version is None) or (is_for_tests and new is not None and only_adds(before, after))
            return _Original(version, kind, True, adds)
        if not (kind := self._kind_of_edit(checks, path, before, after)):
            return None
        tests = ("\n".join(checks.tests_in(file, text)) for text in (before, after))
        return _Original(version, kind, False, kind == _BUILD or (kind == TEST and only_adds(*tests)))

    def _kind_of_edit(self, checks: Checks, path: str, before: str, after: str) -> str | None:
        """A program that a command runs is the very thing to change, and so are its source files and libraries."""
        file = self._top / path

        def kept(word: re.Match[str]) -> str:
            sources = file.parent.glob(f"{word[1].lstrip('/')}.c*") if word[1] else ()
            is_input = not word[1] or any(not checks.kind(one) for one in sources)
            return "" if is_input and word[0].strip() not in before.split() else word[0]

        if file in checks.named.make:
            after = _BUILD_INPUT.sub(kept, after)
            return checks.changed(file, before, after) or (_BUILD if before != after else None)
        kind = checks.changed(file, before, after)
        return None if kind in (PROGRAM, EXPECTED) else kind

    def _content(self, checks: Checks, path: str, original: _Original) -> bytes | None:
        old = self._work.read(path, original.version) if original.version else None
        is_recipes = self._top / path in (*checks.named.make, *checks.named.npm)
        if original.whole or (old is None and (is_recipes or original.kind != SETTINGS)):
            return old
        before, after = _text(old), _text(self._read(path))
        text = without_check_edits(before, after, lambda text: bool(self._kind_of_edit(checks, path, before, text)))
        return text.encode(errors="surrogateescape")

    def _store(self, record: _Record) -> str:
        changed = {path: replace(one, left=self._hash(path)) for path, one in record.changed.items()}
        return self._work.backups.note(replace(record, changed=changed))

    def _is_source(self, path: str) -> bool:
        return not (is_cache(path) or any(is_installed(self._top / folder) for folder in Path(path).parents[:-1]))

    def _read(self, path: str) -> bytes | None:
        return (self._top / path).read_bytes() if (self._top / path).is_file() else None

    def _hash(self, path: str) -> str:
        return self._work.backups.look(self._top / path).rpartition(" ")[2]

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._top))


def _kind(checks: Checks, file: Path, *, is_new: bool = False) -> str | None:
    """Of two files that a command compares, one is the work."""
    kind = checks.kind(file, is_new=is_new)
    return None if kind == EXPECTED and len(checks.named.compared) > 1 and not checks.sounds_expected(file) else kind


def _text(data: bytes | None) -> str:
    return (data or b"").decode(errors="surrogateescape")
