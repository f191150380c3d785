"""Installs Ollama's CPU build from conda-forge into .tools/ollama, for the contract tests. A second run does nothing.

llama.cpp's server needs no install: xllamacpp holds it.
"""

import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / ".tools" / "ollama"
OLLAMA = FOLDER / "bin" / "ollama"
PACKAGE = "ollama=0.24.0=cpu*"
_STAMP = FOLDER / "installed.txt"  # written last, so that an interrupted install is made again


def main():
    if OLLAMA.exists() and _STAMP.exists() and _STAMP.read_text() == PACKAGE:
        return
    if not shutil.which("micromamba"):
        sys.exit("Ollama is installed with micromamba, which was not found. See https://mamba.readthedocs.io.")
    shutil.rmtree(FOLDER, ignore_errors=True)
    print(f"Installing {PACKAGE} into {FOLDER} (first time only)...", file=sys.stderr)
    create = ["micromamba", "create", "-qy", "-p", FOLDER, "--override-channels", "-c", "conda-forge", PACKAGE]
    if subprocess.run(create).returncode:
        sys.exit("micromamba could not install Ollama: see its message above.")
    _STAMP.write_text(PACKAGE)


if __name__ == "__main__":
    main()
