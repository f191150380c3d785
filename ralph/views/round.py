"""`ralph show`: everything about one round."""

from collections.abc import Iterator

from ralph.store import records
from ralph.store.folder import RunFolder, ending_stem, round_folder
from ralph.system.diffs import hunks, marked_lines
from ralph.system.durations import format_duration
from ralph.system.text import clip
from ralph.views.text import event_line, shell_path, usage_text


def round_text(folder: RunFolder, number: int) -> str:
    name, events, loop = round_folder(number), folder.events(), folder.info.loop
    unfinished = number == len(events) and (folder.path / name).is_dir()
    commit = None if unfinished else folder.commit_of(number)
    event = next((event for event in events if event.round == number), None)
    parts = [f"{loop} {event_line(event)}" if event else f"{loop} round {number}: not finished"]
    endings = (str(path.relative_to(folder.path)) for path in sorted(folder.path.glob(f"{ending_stem(number + 1)}*")))
    parts += [section for journal in (name, *endings) for section in _journal_sections(folder, journal)]
    if commit:
        before, after = folder.repo.files(commit.parent), folder.repo.files(commit.id)
        changes = "".join(diff(before.get(f, b""), data, f) for f, data in after.items() if f not in records.OWN_FILES)
        parts.append(_section("diff of the run's state", (changes or "No state file changed.").encode()))
    return "\n\n".join(parts)


def _journal_sections(folder: RunFolder, name: str) -> Iterator[str]:
    """Each call's prompt and reply, then the other files. ralph's own records of its steps are only named."""
    paths = {path.name: path for path in sorted((folder.path / name).glob("*")) if path.is_file()}
    calls = folder.calls(name)
    for stem in sorted(calls, key=lambda stem: paths[f"{stem}.call.json"].stat().st_mtime):
        call = calls[stem]
        facts = filter(None, (call.agent, format_duration(call.seconds), usage_text(call.usage), call.flaw))
        del paths[f"{stem}.call.json"]
        for suffix, title in ((".prompt.md", "prompt"), (".reply.txt", f"reply ({', '.join(facts)})")):
            if path := paths.pop(stem + suffix, None):
                yield _section(f"{stem}: {title}", path.read_bytes())
    steps = [file for file in paths if file.endswith(".effect.json")]
    for file, path in paths.items():
        if file not in (*steps, records.ROUND):
            yield _section("note from the user" if file == "note.md" else file, path.read_bytes())
    if steps:
        yield _section(f"records of ralph's own steps, in {shell_path(folder.path / name)}", ", ".join(steps).encode())


def diff(before: bytes, after: bytes, name: str, context: int = 3) -> str:
    """In the unified format."""
    old, new = (data.decode(errors="replace").splitlines() for data in (before, after))
    lines = []
    for hunk in hunks(old, new, context):
        first, last = hunk[0], hunk[-1]
        lines.append(f"@@ -{_range(first.old.start, last.old.stop)} +{_range(first.new.start, last.new.stop)} @@")
        lines += marked_lines(hunk, old, new)
    return "\n".join([f"--- a/{name}", f"+++ b/{name}", *lines, ""]) if lines else ""


def _range(start: int, stop: int) -> str:
    return str(stop) if stop - start == 1 else f"{min(start + 1, stop)},{stop - start}"


def _section(title: str, data: bytes) -> str:
    return f"=== {title} ===\n{clip(data.decode(errors='replace'), 200_000).rstrip()}"
