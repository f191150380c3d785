"""Checks NOTES.md against a house style that the prompt does not mention."""

import re
import sys
from pathlib import Path

if not Path("NOTES.md").exists():
    sys.exit("There is no NOTES.md yet.")
notes = Path("NOTES.md").read_text(encoding="utf-8")
rules = {
    "notes-heading": (notes.startswith("# What's new"), "Begin NOTES.md with the heading `# What's new`."),
    "notes-length": (0 < len(notes.split()) <= 60, "Keep release notes to 60 words or fewer."),
    "notes-hashes": (not re.search(r"\b[0-9a-f]{7}\b", notes), "Leave commit hashes out of release notes."),
    "notes-internals": ("refactor" not in notes.lower(), "Leave out changes that users cannot notice."),
}
broken = {key: instruction for key, (kept, instruction) in rules.items() if not kept}
for key, instruction in broken.items():
    print(f"VIOLATION {key}: {instruction}")
sys.exit(1 if broken else 0)
