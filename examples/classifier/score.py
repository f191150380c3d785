"""Usage: score.py DATAFILE. Prints each miss (expected label, given label, text), then the accuracy in percent."""

import sys
from pathlib import Path

from classify import classify

rows = [line.split("\t") for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()]
right = 0
print("expected\tgiven\ttext")
for expected, text in rows:
    given = classify(text)
    if given == expected:
        right += 1
    else:
        print(expected, given, text, sep="\t")
print(f"METRIC accuracy={100 * right / len(rows):.1f}")
