"""`ralph install-skill`."""

import contextlib
import hashlib
import json
import os
import re
import shlex
import sys
from pathlib import Path

import click

from ralph.cli.common import echo
from ralph.errors import UsageError
from ralph.system.files import write_atomic

_TEXTS = Path(__file__).with_name("skills")
_LOOPS = ("drill", "refine")
# A file carries its own checksum, so that any version of ralph can tell whether someone has changed it.
_SEAL = "\n<!-- Written by `ralph install-skill`, which leaves this file alone once you change it. sha256:{} -->\n"
_SEALED = re.compile(rb"(.*)\n<!-- [^\n]* sha256:([0-9a-f]{64}) -->\n", re.S)


@click.command("install-skill")
@click.option("--remove", is_flag=True, help="Remove the slash commands.")
def install_skill(remove: bool) -> None:
    """Add /ralph-drill and /ralph-refine to Claude Code.

    They go under $CLAUDE_CONFIG_DIR, or else ~/.claude. Run this again after you upgrade or move ralph. A file that you
    have changed is never overwritten or removed.

    \b
    Example:
      ralph install-skill
    """
    folder = Path(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")).absolute()
    for loop in _LOOPS:
        path = folder / "skills" / f"ralph-{loop}" / "SKILL.md"
        try:
            echo(f"/ralph-{loop}: {_remove(path) if remove else _install(path, _text(loop))}")
        except OSError as error:
            raise UsageError(
                f"Cannot change {path}: {error.strerror}. Check that path, or set CLAUDE_CONFIG_DIR to another folder."
            ) from None
    if not remove:
        echo("In a new Claude Code session, try: /ralph-drill why does our checkout keep regressing?")


def _text(loop: str) -> bytes:
    # Not plain `ralph`: other tools install a command of that name, and Claude Code may have another PATH.
    ralph = shlex.join([sys.executable, "-P", "-m", "ralph"])
    # The permission ends with the turn, so a skill needs no command after the one that it leaves in the background.
    allowed = json.dumps([f"Bash({ralph} {command} *)" for command in ("doctor", loop)], ensure_ascii=False)
    template = (_TEXTS / f"ralph-{loop}.md").read_text(encoding="utf-8")
    body = template.replace("{{ allowed }}", allowed).replace("{{ ralph }}", ralph).encode(errors="surrogateescape")
    return body + _SEAL.format(hashlib.sha256(body).hexdigest()).encode()


def _is_ours(path: Path) -> bool:
    """As ralph left it. A link is the user's own arrangement."""
    found = path.is_file() and not path.is_symlink() and _SEALED.fullmatch(path.read_bytes())
    return bool(found and hashlib.sha256(found[1]).hexdigest().encode() == found[2])


def _install(path: Path, text: bytes) -> str:
    there = os.path.lexists(path)
    if path.is_file() and path.read_bytes() == text:
        return f"up to date in {path}"
    if there and not _is_ours(path):
        return f"kept your version of {path}. For ralph's, move that file away and run this again."
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(path, text)
    return f"{'updated' if there else 'installed'} in {path}"


def _remove(path: Path) -> str:
    if not os.path.lexists(path):
        return "not installed"
    if not _is_ours(path):
        return f"kept your version of {path}. Delete it yourself if you no longer want it."
    path.unlink()
    with contextlib.suppress(OSError):  # the user may keep files of their own beside it
        path.parent.rmdir()
    return f"removed {path}"
