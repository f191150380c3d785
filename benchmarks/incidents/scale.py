"""`python -m benchmarks.incidents.scale`: time and memory of a context of 100 MB, as 10,000 files and as one log."""

import resource
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import closing
from itertools import cycle
from pathlib import Path
from random import Random

from ralph.loops.drill.evidence import BUDGET
from ralph.search.files import list_context
from ralph.search.index import ContextIndex
from ralph.search.quotes import locate

SIZE, FILES = 100_000_000, 10_000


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


def measure(folder: Path) -> None:
    marks = [time.process_time()]
    with closing(ContextIndex(list_context(["."], folder), folder, lambda: None)) as index:
        marks.append(time.process_time())
        index.search(["Why does a request to the cart service time out?"], [], BUDGET)
        marks.append(time.process_time())
        locate(index, next(iter(index.files)), "words that are in no file", [])
        marks.append(time.process_time())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    built, searched, checked = (marks[n + 1] - marks[n] for n in range(3))
    print(f"CPU: index {built:.1f} s, search {searched:.1f} s, false quote {checked:.1f} s; peak memory {peak:.0f} MB")


def main() -> None:
    for title, write in (("10,000 files of code", write_code), ("One log", write_log)):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder))
            print(title, end=". ", flush=True)
            subprocess.run([sys.executable, "-m", "benchmarks.incidents.scale", folder], check=True)


if __name__ == "__main__":
    measure(Path(sys.argv[1])) if sys.argv[1:] else main()
