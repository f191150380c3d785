"""`python -m benchmarks.incidents.scale`: time and memory of a context of 100 MB, as 10,000 files and as one log."""

import resource
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from itertools import cycle
from pathlib import Path
from random import Random

from ralph.looks import Look
from ralph.search.files import list_context
from ralph.search.index import ContextIndex
from ralph.search.quotes import locate
from ralph.search.tools import show

SIZE, FILES = 100_000_000, 10_000
BUDGET = 8000
CLAIMS = {
    "ordinary": "Why does a request to the cart service time out?",
    "words everywhere": "Why does `self.__init__` return none if a request to the cart service was answered in ms?",
    "words nowhere": "Why does `zqx_frob()` xyzzy?",
}
QUERIES = {"everywhere": "self|request", "one letter": "e", "a name": "__init__", "nowhere": r"zqx\.frob xyzzy"}


def write_code(folder: Path) -> None:
    text = b"".join(path.read_bytes() for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))).decode()
    each = SIZE // FILES
    for number, start in zip(range(FILES), cycle(range(0, len(text) - each, each))):
        path = folder / str(number // 100) / f"{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text[start : start + each], encoding="utf-8")


def write_log(folder: Path) -> None:
    random = Random(1)
    with (folder / "app.log").open("wb") as file:
        while file.tell() < SIZE:
            request, took = random.getrandbits(48), random.randrange(900)
            file.write(
                b"2025-03-01 12:00:00 INFO request %x to the cart service was answered in %d ms\n" % (request, took)
            )


def timed(work: Callable[..., object], *args: object) -> str:
    start = time.process_time()
    work(*args)
    return f"{time.process_time() - start:.2f} s"


def measure(folder: Path) -> None:
    start = time.process_time()
    with closing(ContextIndex(list_context(["."], folder), folder, lambda: None)) as index:
        print(f"CPU time:\n  index {time.process_time() - start:.1f} s")
        name = next(iter(index.files))
        passages = (f"{title} {timed(index.search, [claim], [], BUDGET)}" for title, claim in CLAIMS.items())
        print(f"  passages: {', '.join(passages)}")
        searches = (f"{title} {timed(show, index, Look('search', query=q), BUDGET)}" for title, q in QUERIES.items())
        print(f"  search look: {', '.join(searches)}")
        read = timed(show, index, Look("read", name, line=index.line_counts[name]), BUDGET)
        print(f"  read look {read}, list look {timed(show, index, Look('list'), BUDGET)}")
        print(f"  false quote {timed(locate, index, name, 'words that are in no file', [])}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"  peak memory {peak:.0f} MB")


def main() -> None:
    for title, write in (("10,000 files of code", write_code), ("One log", write_log)):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder))
            print(title, end=". ", flush=True)
            subprocess.run([sys.executable, "-m", "benchmarks.incidents.scale", folder], check=True)


if __name__ == "__main__":
    measure(Path(sys.argv[1])) if sys.argv[1:] else main()
