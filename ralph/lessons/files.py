"""Lessons on disk: one Markdown file each, with what ralph knows of it in front matter."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from ralph.errors import UsageError
from ralph.store.home import Home
from ralph.store.journal import fingerprint
from ralph.store.records import now, timestamp
from ralph.system.files import write_atomic
from ralph.system.front_matter import front_matter
from ralph.system.redaction import redact
from ralph.system.text import did_you_mean, encodable, newlines, read_text

# A lesson may also begin with a rule, or quote another kind of front matter. Only plain fields are ralph's.
_FIELDS = re.compile(r"--- *\n[\w-]+:.*\n(?:(?:[\w-]+:|[ \t]|- ).*\n|\n)*--- *")


@dataclass(frozen=True)
class Lesson:
    key: str
    text: str
    meta: Mapping[str, str] = field(default_factory=dict)
    """`since`, `runs` (those that caused it), `scope`, `violation` and `retired`. A file written by hand needs none."""
    saved: str = ""
    """When its file was last written."""

    @property
    def learned(self) -> bool:
        return "runs" in self.meta

    @property
    def scope(self) -> str:
        return self.meta.get("scope", "")

    @property
    def violation(self) -> str:
        """The key of the rule that it is about."""
        return self.meta.get("violation") or lesson_key(self.key)

    @property
    def since(self) -> str:
        return _instant(self.meta.get("since", "")) or self.saved

    @property
    def retired(self) -> str:
        """Of a lesson in `retired/`. One that was moved there by hand has no date, and so stays retired."""
        return _instant(self.meta.get("retired", "")) or now()

    def applies_to(self, scope: str) -> bool:
        return self.scope in ("", scope)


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
        lessons, problems = _read_all(self.folder)
        return [lesson for lesson in lessons if lesson.text], problems

    def retired(self) -> list[Lesson]:
        return _read_all(self.folder / "retired")[0]

    def has(self, key: str) -> bool:
        return (self.folder / f"{key}.md").exists()

    def write(self, lesson: Lesson) -> Path:
        return _write(self.folder, lesson)

    def add(self, text: str, key: str | None = None) -> Path:
        if not text.strip():
            raise UsageError("The lesson is empty. Give an instruction that a model can act on.")
        name = lesson_key(key or " ".join(redact(text).split()[:6]))
        lesson = Lesson(name, newlines(redact(encodable(text))).strip(), {"since": now()})
        if self.has(name) and _read(self.folder / f"{name}.md").text != lesson.text:
            if key:
                raise UsageError(f"{self.folder / name}.md exists. Edit that file, or choose another --key.")
            lesson = replace(lesson, key=f"{name[:50]}-{fingerprint(text)[:6]}")
        return self.folder / f"{lesson.key}.md" if self.has(lesson.key) else self.write(lesson)

    def retire(self, key: str) -> Path:
        """Move a lesson to `retired/`, where its date keeps old evidence from bringing it back."""
        paths = {path.stem: path for path in _markdown_files(self.folder)}
        if key not in paths:
            hint = did_you_mean(key, list(paths)) if paths else "See `ralph lessons`."
            raise UsageError(f"{self.loop} has no lesson {key!r}. {hint}")
        lesson = _read(paths[key])
        # An earlier lesson of this name may hold a person's words, or another scope's date.
        names = (key if number == 1 else f"{key}-{number}" for number in count(1))
        name = next(name for name in names if not (self.folder / "retired" / f"{name}.md").exists())
        meta = {**lesson.meta, "retired": now(), "violation": "" if name == lesson.violation else lesson.violation}
        target = _write(self.folder / "retired", Lesson(name, lesson.text, meta))
        paths[key].unlink()
        return target


def _markdown_files(folder: Path) -> list[Path]:
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [p for p in paths if p.suffix.lower() in (".md", ".markdown") and p.name[0] != "." and p.is_file()]


def _read_all(folder: Path) -> tuple[list[Lesson], list[str]]:
    lessons, problems = [], []
    for path in _markdown_files(folder):
        try:
            lessons.append(_read(path))
        except UsageError as error:
            problems.append(str(error))
        except FileNotFoundError:  # retired a moment ago
            continue
    return lessons, problems


def _read(path: Path) -> Lesson:
    saved = timestamp(datetime.fromtimestamp(path.stat().st_mtime, UTC))
    text, meta = read_text(path).lstrip(), {}
    if (front := front_matter(text)) and _FIELDS.fullmatch(front[0]):
        pairs = (line.partition(":") for line in front[2].splitlines() if re.match(r"[\w-]+:", line))
        text, meta = text[front.end() :], {key: _unquoted(value.strip()) for key, _, value in pairs}
    return Lesson(path.stem, text.strip(), meta, saved)


def _unquoted(value: str) -> str:
    try:
        return str(json.loads(value)) if value.startswith('"') else value.strip("'")
    except ValueError:
        return value.strip('"')


def _instant(text: str) -> str:
    """A date or time, spelled as events spell theirs, so that the two compare. Empty for anything else."""
    try:
        return timestamp(datetime.fromisoformat(text))
    except (ValueError, OverflowError, OSError):
        return ""


def _write(folder: Path, lesson: Lesson) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    front = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in lesson.meta.items() if value)
    path = folder / f"{lesson.key}.md"
    write_atomic(path, redact(encodable(f"---\n{front}---\n{lesson.text}\n")).encode())
    return path
