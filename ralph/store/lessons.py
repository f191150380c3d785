"""Lessons on disk: one Markdown file each, with what ralph knows of it in front matter."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ralph.errors import UsageError
from ralph.store.home import Home
from ralph.store.journal import fingerprint
from ralph.store.records import now
from ralph.system.files import write_atomic
from ralph.system.redaction import redact
from ralph.system.text import did_you_mean, encodable, read_text

_FRONT_MATTER = re.compile(r"\A---\n((?:[\w-]+:.*\n)+)---\n")


@dataclass(frozen=True)
class Lesson:
    key: str
    text: str
    meta: Mapping[str, str] = field(default_factory=dict)
    """`since`, `runs` (those that caused it), `scope` and `retired`. A file written by hand needs none."""

    @property
    def learned(self) -> bool:
        return "runs" in self.meta

    def applies_to(self, scope: str) -> bool:
        return self.meta.get("scope", "") in ("", scope)


def lesson_key(text: str) -> str:
    """A violation key or a phrase, as a file name."""
    return "-".join(re.findall(r"[^\W_]+(?:_[^\W_]+)*", text.lower()))[:60].strip("-") or fingerprint(text)[:8]


class Lessons:
    """The lessons of one loop in one home."""

    def __init__(self, home: Home, loop: str) -> None:
        self.folder = home.path / "lessons" / loop
        self.loop = loop

    def active(self) -> tuple[list[Lesson], list[str]]:
        """The lessons, and a complaint about each file that could not be read."""
        lessons, problems = [], []
        for path in _markdown_files(self.folder):
            try:
                lessons.append(_read(path))
            except UsageError as error:
                problems.append(str(error))
        return [lesson for lesson in lessons if lesson.text], problems

    def has(self, key: str) -> bool:
        return (self.folder / f"{key}.md").exists()

    def retired_at(self, key: str) -> str:
        """When this key was last retired, or an empty string."""
        path = self.folder / "retired" / f"{key}.md"
        return _read(path).meta.get("retired", now()) if path.exists() else ""

    def write(self, lesson: Lesson) -> Path:
        return _write(self.folder, lesson)

    def add(self, text: str, key: str | None = None) -> Path:
        if not text.strip():
            raise UsageError("The lesson is empty. Give an instruction that a model can act on.")
        name = lesson_key(key or " ".join(redact(text).split()[:6]))
        if self.has(name) and _read(self.folder / f"{name}.md").text != text.strip():
            if key:
                raise UsageError(f"{self.folder / name}.md exists. Edit that file, or choose another --key.")
            name = f"{name[:50]}-{fingerprint(text)[:6]}"
        return (
            self.folder / f"{name}.md" if self.has(name) else self.write(Lesson(name, text.strip(), {"since": now()}))
        )

    def retire(self, key: str) -> Path:
        """Move a lesson to `retired/`, where its date keeps old evidence from bringing it back."""
        paths = {path.stem: path for path in _markdown_files(self.folder)}
        if key not in paths:
            hint = did_you_mean(key, list(paths)) if paths else "See `ralph lessons`."
            raise UsageError(f"{self.loop} has no lesson {key!r}. {hint}")
        lesson = _read(paths[key])
        target = _write(self.folder / "retired", Lesson(key, lesson.text, {**lesson.meta, "retired": now()}))
        paths[key].unlink()
        return target


def _markdown_files(folder: Path) -> list[Path]:
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [p for p in paths if p.suffix.lower() in (".md", ".markdown") and p.name[0] != "." and p.is_file()]


def _read(path: Path) -> Lesson:
    text = read_text(path)
    front = _FRONT_MATTER.match(text)
    pairs = (line.partition(":") for line in front[1].splitlines()) if front else ()
    meta = {key: value.strip().strip("\"'") for key, _, value in pairs}
    return Lesson(path.stem, text[front.end() if front else 0 :].strip(), meta)


def _write(folder: Path, lesson: Lesson) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    front = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in lesson.meta.items() if value)
    path = folder / f"{lesson.key}.md"
    write_atomic(path, redact(encodable(f"---\n{front}---\n{lesson.text}\n")).encode())
    return path
