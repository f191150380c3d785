"""How messages speak of a command and its output."""

from ralph.system.process import Finished
from ralph.system.secrets import mask
from ralph.system.text import one_line


def quoted(command: str) -> str:
    return f"`{one_line(mask(command)[0], 120)}`"


def ending(done: Finished) -> str:
    """How a command failed, to follow its name."""
    if done.timed_out:
        return f"hangs, and was stopped at the time limit of {done.seconds:.0f} s"
    return f"fails with exit code {done.code}" if done.code > 0 else f"dies of signal {-done.code}"


def last_line(done: Finished) -> str:
    """With a colon in front, if there is one."""
    lines = done.stdout.strip().splitlines()
    return f": {one_line(lines[-1], 200)}" if lines else ""


def end_of(done: Finished, length: int = 1500) -> str:
    text = done.stdout.strip()
    if len(text) <= length:
        return text
    first, _, rest = text[-length:].partition("\n")
    return f"…\n{rest}" if len(first) < length // 4 else f"…{text[-length:]}"
