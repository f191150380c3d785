"""The index and the refs of the user's repository. Git itself reads and writes both, in whatever format they have."""

import contextlib
import os
import re
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ralph.errors import RalphError
from ralph.system.files import read_if_there
from ralph.system.git import GitError
from ralph.workspace.project.layout import Layout
from ralph.workspace.project.objects import Item, Objects, ProjectGit

_PATIENCE = 2.0
_QUICK = 2.0
_MOST_PATHSPECS = 50


@dataclass(frozen=True)
class PathStatus:
    """How a path differs from HEAD."""

    staged: Item | None = None
    """What the index holds, where that is not what HEAD holds."""
    edited: bool = False
    """The file is not what the index holds."""
    in_head: bool = False


@dataclass
class Scan:
    """One reading of `git status`."""

    head: str = ""
    branch: str = ""
    dirty: dict[str, PathStatus] = field(default_factory=dict)
    ignored: set[str] = field(default_factory=set)
    """A folder ends in a slash and stands for all that is in it."""
    conflicted: bool = False


class Repository:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.git = ProjectGit(layout)
        self.objects = Objects(layout, self.git)
        self.private = layout.git_dir / "ralph"
        self._busy = self.private / "busy"
        self._moved = -_QUICK

    @cached_property
    def config(self) -> dict[str, str]:
        listed = self.git("config", "--list", "-z").decode(errors="replace").split("\0")
        # ralph's own settings come last, and must not hide where the user keeps hooks.
        pairs = (entry.partition("\n") for entry in listed if entry != "core.hookspath\n/dev/null")
        return {key: value for key, _, value in pairs}

    @cached_property
    def author(self) -> str:
        name, email = (re.sub(r"[<>\n]", "", self.config.get(f"user.{key}", "")).strip() for key in ("name", "email"))
        return f"{name or 'ralph'} <{email or 'ralph@localhost'}>"

    @cached_property
    def _has_transactions(self) -> bool:
        """An older git does not flush its answers, and would be waited for without end."""
        return [int(number) for number in re.findall(rb"\d+", self.git("version"))[:2]] >= [2, 34]

    def pre_commit_hook(self) -> Path | None:
        folder = os.path.expanduser(self.config.get("core.hookspath", self.layout.common / "hooks"))  # noqa: PTH111
        hook = self.layout.top / folder / "pre-commit"
        return hook if hook.is_file() and os.access(hook, os.X_OK) else None

    def scan(self) -> Scan:
        flags = "--porcelain=v2 -z -b --no-ahead-behind --no-renames -uall --ignored=matching --ignore-submodules=dirty"
        scan = Scan()
        for line in os.fsdecode(self.git("status", *flags.split())).split("\0")[:-1]:
            if line.startswith("# branch.oid "):
                scan.head = line[13:].replace("(initial)", "")
            elif line.startswith("# branch.head "):
                scan.branch = line[14:].replace("(detached)", "")
            elif line[0] == "1":
                _, code, _, old_mode, mode, _, _, object_id, path = line.split(" ", 8)
                staged = None if code[0] == "." else "" if code[0] == "D" else f"{mode} {object_id}"
                scan.dirty[path] = PathStatus(staged, code[1] != ".", in_head=old_mode != "000000")
            elif line[0] == "?" and not line.endswith("/"):  # a folder here is another repository
                known = scan.dirty.get(line[2:], PathStatus())
                scan.dirty[line[2:]] = PathStatus(known.staged, True, known.in_head)
            elif line[0] == "!":
                scan.ignored.add(line[2:])
            scan.conflicted |= line[0] == "u"
        return scan

    def resolve(self, name: str) -> str:
        """The commit of that name, or nothing."""
        return self.git.attempt("rev-parse", "--verify", "-q", f"{name}^{{commit}}").stdout.decode().strip()

    def descends(self, commit: str, ancestor: str) -> bool:
        if ancestor in ("", commit):
            return True
        return bool(commit) and not self.git.attempt("merge-base", "--is-ancestor", ancestor, commit).returncode

    def stage(self, paths: Collection[str]) -> dict[str, Item]:
        """Put files into the index, as `git add` would, and return what it made of them."""
        if not paths:
            return {}
        self.change("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=_listed(paths))
        return self._peek(paths) or dict.fromkeys(paths, "") | self._indexed(paths, {})

    def hash_aside(self, paths: Collection[str]) -> dict[str, Item]:
        """As `stage`, but the user's index stays as it is."""
        index = self.private / f"index-{os.urandom(4).hex()}"
        env = {"GIT_INDEX_FILE": str(index)}
        try:
            options = ("--no-split-index", "--add", "--remove", "--replace", "-z", "--stdin")
            self.git("update-index", *options, stdin=_listed(paths), env=env)
            return self._indexed(paths, env)
        finally:
            index.unlink(missing_ok=True)

    def set_index(self, items: Mapping[str, Item]) -> None:
        if items:
            nothing = "0 " + "00" * self.layout.id_bytes
            lines = [f"{item or nothing}\t{path}" for path, item in sorted(items.items(), key=lambda pair: pair[1])]
            self.change("update-index", "--replace", "-z", "--index-info", stdin=_listed(lines))

    def check_out(self, paths: Collection[str]) -> None:
        """Write files from the index, through the user's filters."""
        if paths:
            self.change("checkout-index", "--force", "-u", "-z", "--stdin", stdin=_listed(paths))

    def move(self, refs: Mapping[str, str]) -> None:
        """Set refs, all or none. A value may be followed by the commit that the ref must hold now."""
        updates = os.fsencode("".join(f"update {ref} {value}\n" for ref, value in refs.items()))
        command = ("update-ref", "-m", "ralph", "--stdin")
        pause, self._moved = time.monotonic() - self._moved, time.monotonic()
        # Only rounds that follow each other quickly gain from a git that stays, whose reflog entries all bear one time.
        if pause > _QUICK:
            self.git.end(*command)
        elif self._has_transactions:
            with self._marked_busy(), contextlib.suppress(BrokenPipeError):
                answer = self.git.request(b"start\n" + updates + b"commit\n", *command)
                if (answer.readline(), answer.readline()) == (b"start: ok\n", b"commit: ok\n"):
                    return
            self.git.end(*command)
        self.change(*command, stdin=updates)

    def change(self, *args: str, stdin: bytes = b"") -> None:
        """Run a command that takes git's locks. An editor may hold one for an instant, so it is tried again."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                with self._marked_busy():
                    self.git(*args, stdin=stdin)
                return
            except GitError as error:
                if not (held := re.search(r"'([^']+\.lock)': File exists", str(error))):
                    raise
                if time.monotonic() > deadline:
                    raise RalphError(
                        f"Another git holds {held[1]}. If none is running, delete that file. Then run `ralph resume`."
                    ) from None
                time.sleep(0.05)

    def clear_own_locks(self) -> None:
        """Remove the locks of a git command that died with an earlier ralph. Any other lock is someone else's."""
        if read_if_there(self._busy) != b"1":
            return
        began, common, own = self._busy.stat().st_mtime, self.layout.common, self.layout.git_dir
        locks = [own / "index.lock", own / "HEAD.lock", *common.glob("refs/**/*.lock"), *common.glob("reftable/*.lock")]
        deadline = time.monotonic() + _PATIENCE
        for lock in locks:
            while lock.exists() and time.monotonic() < deadline:  # that git may have outlived its ralph
                time.sleep(0.02)
            with contextlib.suppress(FileNotFoundError):
                if 0 <= lock.stat().st_mtime - began < _PATIENCE:
                    lock.unlink()
        self._busy.unlink()

    @contextlib.contextmanager
    def _marked_busy(self) -> Iterator[None]:
        descriptor = os.open(self._busy, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            os.pwrite(descriptor, b"1", 0)
            yield
        finally:
            os.pwrite(descriptor, b"0", 0)
            os.close(descriptor)

    def _peek(self, paths: Collection[str]) -> dict[str, Item] | None:
        """Look a few entries up in an index of the usual format, which saves a process. `None` leaves it to git."""
        index = read_if_there(self.layout.git_dir / "index") if len(paths) <= _MOST_PATHSPECS else None
        if not index or index[:8] not in (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3"):
            return None
        items, width = {}, self.layout.id_bytes
        for path in paths:
            # An entry ends in: mode, owner, group and size (4 bytes each), object id, length of the name, name.
            name = os.fsencode(path)
            end = index.find(len(name).to_bytes(2) + name + b"\0", 52 + width)
            mode = f"{int.from_bytes(index[end - width - 16 : end - width - 12]):o}"
            if end < 0 or mode not in ("100644", "100755", "120000", "160000"):
                return None
            items[path] = f"{mode} {index[end - width : end].hex()}"
        return items

    def _indexed(self, paths: Collection[str], env: Mapping[str, str]) -> dict[str, Item]:
        wanted = set(paths)
        listed = self.git("ls-files", "-s", "-z", "--", *(paths if len(paths) <= _MOST_PATHSPECS else ()), env=env)
        rows = (line.split("\t", 1) for line in os.fsdecode(listed).split("\0")[:-1])
        return {path: item[:-2] for item, path in rows if path in wanted}


def _listed(lines: Collection[str]) -> bytes:
    return os.fsencode("".join(f"{line}\0" for line in lines))
