"""Files under `protect:`: whatever a scoring command does to them is noticed and undone."""

import contextlib
import json
import os
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

from ralph.system.files import read_if_there, real_place, write_atomic, written_at
from ralph.system.globs import matching
from ralph.system.text import MB
from ralph.workspace.backups import Backups

_RECORD = "protected.pending"
_VERSION = 3
_HEARTBEAT = 0.25
# A command outlives a killed ralph by about a second. Whatever changed later than this was changed by a person.
_COMMAND_OUTLIVES_RALPH = 2.0


class Protection:
    def __init__(self, records: Path, patterns: Sequence[str], but: Collection[Path]) -> None:
        self._records, self._patterns, self._but = records, patterns, but
        self._backups = Backups(records / "vault")

    @contextlib.contextmanager
    def guarding(self, root: Path, save: Callable[[str, bytes], None], *, durable: bool) -> Iterator[list[str]]:
        """Yields a list that, on leaving, names what had to be undone. `save` gets what is overwritten.

        `durable` leaves a record, from which `recover` finishes the job after a crash.
        """
        changed: list[str] = []
        root = root.resolve()
        places = map(real_place, matching(root, self._patterns, self._but))
        before = {str(path): self._backups.keep(path) for path in places}
        with self._recorded(root, before) if durable else contextlib.nullcontext():
            try:
                yield changed
            finally:
                for path in self._differing(root, self._patterns, before):
                    changed.append(os.path.relpath(path, root))
                    if path == path.resolve() and path.is_file() and path.stat().st_size <= MB:
                        save(changed[-1], path.read_bytes())
                    self._undo(path, before)

    def recover(self) -> None:
        record = self._records / _RECORD
        if data := read_if_there(record):
            root, patterns, before, *version = json.loads(data)
            if version != [_VERSION]:  # under a narrower glob rule, files that were there all along would look new
                patterns, before = [], {str(real_place(Path(name))): content for name, content in before.items()}
            died = record.stat().st_mtime + _COMMAND_OUTLIVES_RALPH
            for path in self._differing(Path(root), patterns, before):
                if written_at(path) <= died:
                    self._undo(path, before)
            record.unlink()

    def _differing(self, root: Path, patterns: Sequence[str], before: Mapping[str, str]) -> Iterator[Path]:
        """Each is undone before the next is sought, so a file that only a new link leads to is never among them."""
        yield from (Path(name) for name in sorted(before) if not self._backups.holds(Path(name), before[name]))
        folders = {Path(name).parent for name in before}

        def new() -> list[Path]:
            found = (path for path in matching(root, patterns, self._but) if str(real_place(path)) not in before)
            return [real_place(path) if real_place(path).parent in folders else path for path in found]

        found = new()
        links = [path for path in found if path.is_symlink()]
        yield from links
        yield from sorted(set(new() if links else found) - set(links))

    def _undo(self, path: Path, before: Mapping[str, str]) -> None:
        if str(path) in before:
            self._backups.put_back(path, before[str(path)])
        elif path == real_place(path):
            path.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _recorded(self, root: Path, before: Mapping[str, str]) -> Iterator[None]:
        record, ended = self._records / _RECORD, threading.Event()
        write_atomic(record, json.dumps([str(root), self._patterns, before, _VERSION]).encode())

        def heartbeat() -> None:  # the record's time tells when ralph was last alive
            while not ended.wait(_HEARTBEAT):
                with contextlib.suppress(OSError):
                    os.utime(record)

        threading.Thread(target=heartbeat, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            record.unlink(missing_ok=True)
