"""The journal: each call and effect of one round, saved as it arrives. Resume, replay and costs all read it."""

import os
import re
from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from ralph.protocol import Reply, Usage
from ralph.store.checkpoints import Checkpoints
from ralph.store.records import CallRecord, dump, load
from ralph.system.files import TEMPORARY_SUFFIX, read_if_there, write_atomic
from ralph.system.redaction import redact_bytes
from ralph.system.text import clip

T = TypeVar("T")

_CALL = ".call.json"
_CALL_PARTS = (_CALL, ".reply.txt", ".prompt.md", ".log.txt")


class EffectRecord(msgspec.Struct, Generic[T], frozen=True):
    """`<name>.effect.json`."""

    key: str
    result: T


def fingerprint(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]


def file_name(name: str) -> str:
    """A name that is safe on any file system. Different names stay different."""
    safe = re.sub(r"[^A-Za-z0-9_.-]|^\.", "_", name)[:100]
    return safe if safe == name else f"{fingerprint(name)[:6]}-{safe}"


class JournalReader:
    """The saved calls and effects of one round."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, name: str) -> bytes | None:
        return read_if_there(self.path / file_name(name))

    def call(self, name: str) -> tuple[CallRecord, Reply] | None:
        data, text = self.read(name + _CALL), self.read(f"{name}.reply.txt")
        if data is None or text is None:
            return None
        record = load(data, CallRecord, self.path / (name + _CALL))
        return record, Reply(text.decode(errors="replace"), record.usage, record.flaw, record.denied)

    def effect(self, name: str, kind: type[T]) -> EffectRecord[T] | None:
        data = self.read(f"{name}.effect.json")
        shape: Any = EffectRecord
        return load(data, shape[kind], self.path / f"{name}.effect.json") if data else None


class Journal(JournalReader):
    """The journal of the round in progress. Files go into git's object store at once, ready for the commit."""

    def __init__(self, checkpoints: Checkpoints, folder: str, on_restore: Callable[[], None] = lambda: None) -> None:
        super().__init__(checkpoints.folder.path / folder)
        self.folder = folder
        self.blobs: dict[str, str] = {}
        self.usages: list[Usage] = []
        """One for each call paid for, including those whose prompt has changed since."""
        self._checkpoints = checkpoints
        self._on_restore = on_restore
        for path in sorted(self.path.iterdir()) if self.path.is_dir() else ():
            if path.name.endswith(TEMPORARY_SUFFIX):
                path.unlink()
            elif path.is_file():
                self.blobs[path.name] = checkpoints.repo.put_blob(path.read_bytes())
                if path.name.endswith(_CALL):
                    self.usages.append(load(path.read_bytes(), CallRecord, path).usage)

    def read(self, name: str) -> bytes | None:
        blob = self.blobs.get(file_name(name))
        if blob is None:
            return None
        with self._checkpoints.mutex:
            self.restore_if_deleted()
            return self._checkpoints.repo.read(blob)

    def has_replies(self) -> bool:
        """Whether a resume of this round would reuse any."""
        return any(name.endswith(_CALL) and not name.startswith("unused-") for name in self.blobs)

    def save(self, name: str, content: str | bytes) -> None:
        data = redact_bytes(content)
        with self._checkpoints.mutex:
            self.restore_if_deleted()
            self.path.mkdir(parents=True, exist_ok=True)
            write_atomic(self.path / file_name(name), data)
            blob = self._checkpoints.repo.put_blob(data)
            self._checkpoints.needs_prune |= self.blobs.get(file_name(name), blob) != blob
            self.blobs[file_name(name)] = blob

    def begin_call(self, name: str, prompt: str) -> None:
        """Save the request. An earlier reply under this name is kept, under another."""
        if earlier := self.call(name):
            self._mark_unused(file_name(name), _CALL_PARTS, earlier[0].request)
        self.save(f"{name}.prompt.md", clip(prompt))

    def end_call(self, name: str, record: CallRecord, reply: Reply) -> None:
        if reply.transcript:
            self.save(f"{name}.log.txt", clip(reply.transcript))
        self.save(f"{name}.reply.txt", reply.text)
        self.save(name + _CALL, dump(record))
        self.usages.append(record.usage)

    def save_effect(self, name: str, key: str, result: object) -> None:
        self.save(f"{name}.effect.json", dump(EffectRecord(key, result)))

    def abandon(self, tag: str) -> None:
        """Keep all that is saved for the record, but never reuse it."""
        self._mark_unused("", [name for name in self.blobs if not name.startswith("unused-")], tag)

    def restore_if_deleted(self) -> None:
        """Bring back the run folder, and this round's files in it, if something deleted it."""
        with self._checkpoints.mutex:
            if self._checkpoints.restore_if_deleted():
                self.path.mkdir(parents=True, exist_ok=True)
                for name, blob in self.blobs.items():
                    write_atomic(self.path / name, self._checkpoints.repo.read(blob))
                self._on_restore()

    def _mark_unused(self, stem: str, parts: Sequence[str], tag: str) -> None:
        with self._checkpoints.mutex:
            prefix = f"unused-{tag[:8]}-{os.urandom(3).hex()}-"
            for name in (stem + part for part in parts):
                if name in self.blobs:
                    (self.path / name).replace(self.path / (prefix + name))
                    self.blobs[prefix + name] = self.blobs.pop(name)
