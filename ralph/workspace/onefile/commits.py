"""`--commit`: each kept version goes into the file's own repository, that path alone."""

import time
from pathlib import Path

from ralph.errors import UsageError
from ralph.system.git import EMAIL, NAME, Git
from ralph.system.redaction import redact
from ralph.system.text import one_line

_TRIES = 30


def check_repository(file: Path) -> list[str]:
    """Refuse a file that cannot be committed, and return warnings about one that can."""
    git, name = _git(file)
    if git.attempt("rev-parse", "--is-inside-work-tree").stdout.strip() != b"true":
        raise UsageError(f"--commit needs {file} to be in a git repository. Run `git init`, or leave out --commit.")
    status = git("status", "--porcelain", "--ignored", "--untracked-files=all", "--", name)
    if status.startswith(b"!!"):
        raise UsageError(f"git ignores {file}, so --commit cannot commit it. Add it to git, or leave out --commit.")
    if status[:2] in (b"MM", b"AM"):
        raise UsageError(f"{file} is partly staged, and --commit would lose that. Commit or unstage it first.")
    warnings = [f"{name} has uncommitted changes, and the first commit will include them."] if status else []
    if git.hook("pre-commit"):
        warnings.append("ralph's commits skip the repository's pre-commit hook. To enforce it, make it a criterion.")
    return warnings


def commit_file(file: Path, subject: str, run: str, number: int) -> str:
    """What went wrong, if anything. It does nothing when the file is committed already."""
    git, name = _git(file)
    message = f"{one_line(redact(subject), 100)}\n\nRalph-Run: {run}\nRalph-Round: {number}\n".encode()
    # Only the stand-ins: a variable would override the user's `author.*` and `committer.*` settings.
    identity = {variable: value for variable, value in git.identity().items() if value in (NAME, EMAIL)}
    for _ in range(_TRIES):
        status = git.attempt("status", "--porcelain", "--untracked-files=all", "--", name)
        if not (status.stdout or status.returncode):
            return ""
        if status.stdout.startswith(b"??"):
            git.attempt("add", "--", name)
        done = git.attempt("commit", "--only", "--cleanup=verbatim", "-qF-", "--", name, stdin=message, env=identity)
        if not done.returncode:
            return ""
        if b"lock" not in done.stderr and not status.stdout.startswith(b"??"):  # else another git may be at work
            break
        time.sleep(0.1)
    return one_line((done.stderr or done.stdout).decode(errors="replace"), 300)


def _git(file: Path) -> tuple[Git, str]:
    real = file.resolve()
    return Git(real.parent, {"GIT_LITERAL_PATHSPECS": "1"}), real.name
