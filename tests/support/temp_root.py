"""Prints where `make test` keeps its files: in memory, if that has room and may hold programs.

The tests make and delete some hundred thousand small files, which costs far more on a disk.
"""

import os
import tempfile

MEMORY = "/dev/shm"
ROOM = 2_000_000_000


def fits(folder):
    if not os.access(folder, os.W_OK):
        return False
    facts = os.statvfs(folder)
    return facts.f_bavail * facts.f_frsize >= ROOM and not facts.f_flag & getattr(os, "ST_NOEXEC", 0)


if __name__ == "__main__":
    print(MEMORY if fits(MEMORY) else tempfile.gettempdir())
