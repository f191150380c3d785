"""A commit as text: its header, its message, and the diffs of its masked files, cut to a size."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from ralph.search.commits import Change, Commit, Repository, Text, Version, masked, shown
from ralph.search.passages import indent
from ralph.search.structure import size
from ralph.system.diffs import Stretch, compare, hunks
from ralph.system.secrets import MARK
from ralph.system.text import count, one_line

_MOST_FILES = 40
_CONTEXT = 3
_AROUND = 5
"""Lines on each side of the one that was asked about."""
_LONGEST_LINE = 400
_MOST_KEPT = 30_000
_LEAST_DIFF = 600
_SHORT_ID = 10
_MARKS = re.compile(rf"{re.escape(MARK)}[^\]]*\]")
_DEFINITION = re.compile(
    r"\s*(?!(?:if|elif|else|for|while|with|switch|case|catch|except|return)\b)"
    r"(?:(?:\w+ )*(?:def|class|func|fn|function) |\w[^=]*\(.*\{$)"
)
_ABSENT = Text([])


@dataclass(frozen=True)
class Focus:
    """What a commit must hold to be shown."""

    query: str = ""
    """Casefolded."""
    today: list[str] | None = None
    """The lines of the file in which `line` is."""
    line: int = 0


class Diff(NamedTuple):
    name: str
    text: str
    holds_query: bool = False


class Shown(NamedTuple):
    short: str
    seconds: int
    summary: str
    """One line."""
    header: str
    message: str
    diffs: list[Diff]
    unread: int
    """How many more files it changed."""

    def text(self, budget: int) -> str:
        """The message and each file get equal shares, and what one does not need goes to the others."""
        wanted = [diff for diff in self.diffs if diff.holds_query] or self.diffs
        parts = [self.message, *(diff.text for diff in wanted)]
        while True:
            names = [diff.name for diff in self.diffs[len(parts) - 1 :]]
            more = count(len(names) + self.unread, "more file")
            listed = one_line(", ".join(names), max(min(budget // 8, 600), 1))
            footer = f"[... {more}: {listed}]\n" if names else f"[... {more}]\n" if self.unread else ""
            room = budget - size(self.header + footer)
            if len(parts) <= 2 or sum(min(size(part), _LEAST_DIFF) for part in parts) <= room:
                break
            parts.pop()
        return cut(self.header + "".join(map(cut, parts, shares([*map(size, parts)], room))) + footer, budget)


def show(repository: Repository, commit: Commit, allowed: Callable[[str], bool], focus: Focus) -> Shown | None:
    """`None` if the commit has nothing that may be shown, or not what the focus asks for."""
    changes = [change for whole in commit.changes if (change := _allowed_part(whole, allowed))]
    if not changes:
        return None
    is_cut_off = not commit.parents and repository.is_shallow
    diffs: dict[Change, Diff | None] = {}
    if focus.query and not is_cut_off:
        likely = (change for change in changes if _may_hold(repository, change, focus.query))
        read = ((change, _diff(repository, change, focus)) for change in likely)
        diffs = dict(islice(((change, diff) for change, diff in read if diff and diff.holds_query), _MOST_FILES))
    if not diffs and not (focus.query in commit.message.casefold() and _holds(masked(commit.message), focus.query)):
        return None
    for change in changes:
        if change not in diffs and sum(map(bool, diffs.values())) < _MOST_FILES:
            diffs[change] = _diff(repository, change, focus)
    found, unread = [diff for diff in diffs.values() if diff], len(changes) - len(diffs)
    if not found:
        return None
    if is_cut_off:
        found, unread = [Diff("", "[A shallow clone starts at this commit, so what it changed is not known.]\n")], 0
    elif not (commit.parents or focus.query):  # it adds whole files, which `read` shows better
        found = [Diff(diff.name, cut(diff.text, _LEAST_DIFF)) for diff in found]
    short, message = commit.id[:_SHORT_ID], masked(commit.message).strip()
    summary = f"{short} {commit.written[:10]} {one_line(message.partition(chr(10))[0], 70)}"
    return Shown(short, commit.seconds, summary, _header(commit), f"\n{message[:_MOST_KEPT]}\n\n", found, unread)


def _header(commit: Commit) -> str:
    lines = [f"commit {commit.id}", f"Date: {commit.written}"]
    if commit.committed != commit.written:
        lines.append(f"Committed: {commit.committed}")
    lines.append(f"Author: {one_line(masked(commit.author), 80)}")
    if len(commit.parents) > 1:
        lines.append("Merge: compared with its first parent")
    return "\n".join(lines) + "\n"


def _allowed_part(change: Change, allowed: Callable[[str], bool]) -> Change | None:
    old, new = (side if side and allowed(side.path) else None for side in (change.old, change.new))
    return change._replace(old=old, new=new) if old or new else None


def _may_hold(repository: Repository, change: Change, query: str) -> bool:
    """A quick test that spares masking: whether the lines with the query differ, as far as raw bytes can tell."""
    sides = []
    for side in (change.old, change.new):
        data = (repository.data(side.blob) or b"") if side else b""
        text = data.decode(errors="replace").casefold()
        if b"\0" in data[:1000] or (not query.isascii() and "\ufffd" in text):
            return True
        sides.append([line for line in text.split("\n") if query in line] if query in text else [])
    return sides[0] != sides[1]


def _holds(text: str, query: str) -> bool:
    """A mark does not count, or a match would tell which of its letters are in the secret."""
    return query in text.casefold() and query in _MARKS.sub("\0", text).casefold()


def _diff(repository: Repository, change: Change, focus: Focus) -> Diff | None:
    old, new = (repository.text(side) if side else _ABSENT for side in (change.old, change.new))
    if old.is_key or new.is_key:
        return None
    if change.others and not _is_own_work(repository, change.others, old, new):
        return None
    before, after = (shown(side.path) if side else "" for side in (change.old, change.new))
    name = after or before
    header = f"--- {f'a/{before}' if before else '/dev/null'}\n+++ {f'b/{after}' if after else '/dev/null'}\n"
    if problem := old.problem or new.problem:
        return None if focus.today else Diff(name, f"{header}[{problem}]\n")
    groups = list(hunks(old.lines, new.lines, _CONTEXT))
    if focus.today:
        start, end = _place(focus.today, focus.line, new.lines)
        groups = [g for g in groups if any(not s.same and s.new.start < end and s.new.stop > start for s in g)]
        if not groups:
            return None
    elif not groups and change.old and change.new and change.old.blob != change.new.blob:
        return Diff(name, f"{header}[only line ends, the encoding or a masked secret changed]\n")
    texts = sorted((_hunk(group, old.lines, new.lines, focus) for group in groups), key=lambda hunk: not hunk[1])
    return Diff(name, cut(header + "".join(text for text, _ in texts), _MOST_KEPT), any(holds for _, holds in texts))


def _is_own_work(repository: Repository, others: Sequence[Version], old: Text, new: Text) -> bool:
    """Whether a merge has a line that none of its parents has."""
    return bool(set(new.lines).difference(old.lines, *(repository.text(other).lines for other in others)))


def _place(today: list[str], line: int, then: list[str]) -> tuple[int, int]:
    """Where the lines round today's `line` were in an earlier version."""
    first, last = max(line - 1 - _AROUND, 0), min(line - 1 + _AROUND, len(today) - 1)
    start, end = 0, len(then)
    for same, before, now in compare(then, today):
        if now.start <= first < now.stop:
            start = before.start + (first - now.start if same else 0)
        if now.start <= last < now.stop:
            end = before.start + last - now.start + 1 if same else before.stop
    return (start, end) if start < end else (0, 0)


def _hunk(group: list[Stretch], old: list[str], new: list[str], focus: Focus) -> tuple[str, bool]:
    lines = []
    for same, before, after in group:
        lines += [(" " if same else "-") + line for line in old[before]]
        lines += [] if same else ["+" + line for line in new[after]]
    hit = None
    if focus.query:
        hit = next((at for at, text in enumerate(lines) if text[0] != " " and _holds(text[1:], focus.query)), None)
    spans = [(group[0].old.start, group[-1].old.stop), (group[0].new.start, group[-1].new.stop)]
    before_text, after_text = (f"{start + (end > start)},{end - start}" for start, end in spans)
    header = f"@@ -{before_text} +{after_text} @@ {_enclosing(new, spans[1][0])}".rstrip()
    if hit and hit > 10:
        lines[: hit - 3] = [f"[... {count(hit - 3, 'line')} left out ...]"]
    return "\n".join([header, *(_short(line, focus.query) for line in lines), ""]), hit is not None


def _enclosing(lines: list[str], start: int) -> str:
    """The nearest line above that opens a block round this one, which as a rule names the function."""
    depth = min((indent(line) for line in lines[start + 2 : start + 4] if line.strip()), default=0)
    for line in reversed(lines[max(start - 300, 0) : start]):
        if line.lstrip()[:1].isalpha() and indent(line) < depth:
            if _DEFINITION.match(line, 0, _LONGEST_LINE):
                return one_line(line, 80)
            depth = indent(line)
    return ""


def _short(line: str, query: str) -> str:
    if len(line) <= _LONGEST_LINE:
        return line
    start = max(line.casefold().find(query) - _LONGEST_LINE // 2, 1)
    return f"{line[0]}{'[...] ' if start > 1 else ''}{line[start : start + _LONGEST_LINE]} [...]"


def cut(text: str, limit: int) -> str:
    """As many whole lines as fit in `limit` bytes, and how many more there are."""
    if size(text) <= limit:
        return text
    head = text.encode()[: max(limit - 35, 0)].decode(errors="ignore")
    head = head[: head.rfind("\n") + 1] if head.strip().count("\n") else head.rpartition(" ")[0] + "\n"
    mark = f"[... {count(text.count(chr(10), len(head)), 'more line')} ...]\n"
    return head + mark if size(head + mark) <= limit else ""


def shares(needs: Sequence[int], total: int) -> list[int]:
    """Equal shares, but none gets more than it needs."""
    given = [0] * len(needs)
    for done, at in enumerate(sorted(range(len(needs)), key=needs.__getitem__)):
        given[at] = min(needs[at], max(total, 0) // (len(needs) - done))
        total -= given[at]
    return given
