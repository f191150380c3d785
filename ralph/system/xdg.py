"""ralph's folders in the user's XDG directories."""

import os
from pathlib import Path

_DEFAULTS = {"XDG_STATE_HOME": "~/.local/state", "XDG_CACHE_HOME": "~/.cache"}


def xdg_folder(variable: str, *, only_absolute: bool = False) -> Path:
    """`only_absolute` passes over a relative setting, which would point into whatever project ralph is started in."""
    given = os.environ.get(variable)
    if given and (Path(given).is_absolute() or not only_absolute):
        return Path(given, "ralph")
    return Path("/", os.path.expanduser(_DEFAULTS[variable]), "ralph")
