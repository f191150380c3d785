"""`python -m benchmarks [NAME ...]`: runs every benchmark, or those named."""

import os
import platform
import subprocess
import sys
from pathlib import Path

NAMES = (
    "rounds",
    "critical_path",
    "jobs",
    "launch",
    "candidates",
    "sizes",
    "optimisers",
    "noise",
    "incidents",
    "cheats",
)


def main() -> int:
    names = sys.argv[1:] or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        print(f"No benchmark is named {unknown[0]!r}. Use any of: {', '.join(NAMES)}.", file=sys.stderr)
        return 2
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    print(f"{machine}, load {os.getloadavg()[0]:.1f}")
    failed = []
    for name in names:
        print(f"\n== {name}", flush=True)
        # A process each, so that one's imports and memory are not in the next one's figures.
        module = f"{name}.__main__" if Path(__file__).with_name(name).is_dir() else name
        program = f"import sys; from benchmarks.{module} import main; sys.exit(main())"
        if subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[1], check=False).returncode:
            failed.append(name)
    if failed:
        print(f"\nFailed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


sys.exit(main())
