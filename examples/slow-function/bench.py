"""Prints the figure to push down."""

import random
import time

from unique import unique

items = random.Random(0).choices(range(3000), k=6000)
start = time.perf_counter()
unique(items)
print(f"METRIC milliseconds={1000 * (time.perf_counter() - start):.4f}")
