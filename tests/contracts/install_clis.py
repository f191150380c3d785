"""Installs the real agent CLIs from npm into .tools/clis, for the contract tests. A second run does nothing."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / ".tools" / "clis"
BIN = FOLDER / "node_modules" / ".bin"
PACKAGES = {
    "claude": ("@anthropic-ai/claude-code", "2.1.358"),
    "codex": ("@openai/codex", "0.177.3"),
    "gemini": ("@google/gemini-cli", "0.72.0"),
    "opencode": ("opencode-ai", "1.19.5"),
}
_MANIFEST = json.dumps({"private": True, "dependencies": dict(PACKAGES.values())}, indent=2) + "\n"
_STAMP = FOLDER / "installed.json"  # written last, so that an interrupted install is made again


def installed():
    return _STAMP.exists() and _STAMP.read_text() == _MANIFEST and all((BIN / name).exists() for name in PACKAGES)


def main():
    if installed():
        return
    if not shutil.which("npm"):
        sys.exit("The agent CLIs are installed with npm, which was not found. Install Node.js 20 or newer.")
    FOLDER.mkdir(parents=True, exist_ok=True)
    _STAMP.unlink(missing_ok=True)
    (FOLDER / "package.json").write_text(_MANIFEST)
    print(f"Installing {', '.join(PACKAGES)} into {FOLDER} (first time only)...", file=sys.stderr)
    if subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--loglevel=error"], cwd=FOLDER).returncode:
        sys.exit("npm could not install the agent CLIs: see its message above.")
    _STAMP.write_text(_MANIFEST)


if __name__ == "__main__":
    main()
