"""What the agent is shown of the project before it asks for anything."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ralph.looks import Look, Passage, Seen
from ralph.search.file_kinds import Role
from ralph.search.index import ContextIndex
from ralph.search.overview import file_map
from ralph.system.text import clip, one_line
from ralph.tasks.command_words import PROGRAMS

# In bytes.
_MAP, _GUIDES, _MATCHES = 4_000, 14_000, 8_000
_MOST_GUIDES, _MOST_OUTLINES, _MOST_NAMED = 8, 2, 3
_MOST_LOOKUPS = 50
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]*[./]\w+")
_README = re.compile(r"readme(\.\w+)?", re.I)
_GUIDE_KINDS = (
    r"(\.github/|docs/)?(agents|claude|contributing|developers|development|hacking)(\.(md|rst|txt))?",
    r"(gnu)?makefile|justfile|taskfile\.ya?ml|tox\.ini|noxfile\.py|rakefile",
    r"pyproject\.toml|setup\.(cfg|py)|pytest\.ini|package\.json|deno\.json|cargo\.toml|go\.mod|pom\.xml|gemfile"
    r"|build\.gradle(\.kts)?|cmakelists\.txt|meson\.build|mix\.exs|composer\.json|package\.swift|[^/]+\.csproj",
    r"\.github/workflows/[^/]*(test|ci|main|build)[^/]*|\.gitlab-ci\.yml|\.circleci/config\.yml|\.travis\.yml|\.ci/run",
)
_PROGRAM_FOLDERS = (".venv/bin", "venv/bin", "node_modules/.bin", "vendor/bin")


class Overview(msgspec.Struct, frozen=True):
    file_map: str = ""
    """Empty for a folder with no text in it."""
    guides: list[Passage] = []
    """Contributor notes and build files. They stay in sight, while early looks give way to later ones."""
    programs: dict[str, list[str]] = {}
    """The common tools that are installed, by where they are. No look can tell, and a command needs them."""
    has_tests: bool = False
    first_looks: list[Look] = []
    matches: list[Seen] = []


def overview_of(index: ContextIndex, idea: str) -> Overview:
    if not index.files:
        return Overview(programs=_programs(index.cwd))
    guides = sorted(_guides(index), key=lambda passage: passage.path)
    passages = tuple(index.search([idea], [], _MATCHES, shown=guides))
    readme = [name for name in index.files if _README.fullmatch(name)][:1]
    words = list(dict.fromkeys(_FILE_NAME.findall(idea)))[:_MOST_LOOKUPS]
    named = [found[0] for found in map(index.named, words) if len(found) == 1]
    reads = [Look("read", name) for name in dict.fromkeys([*readme, *named[:_MOST_NAMED]])]
    code = Counter(passage.path for passage in passages if index.kinds[passage.path] == "code")
    return Overview(
        file_map=file_map(index, _MAP),
        guides=guides,
        programs=_programs(index.cwd),
        has_tests=any(index.roles[name] == Role.TEST for name in index.files),
        first_looks=[*reads, *(Look("list", name) for name, _ in code.most_common(_MOST_OUTLINES))],
        matches=[Seen(Look("read", query=one_line(idea, 60)), passages)] if passages else [],
    )


def _programs(cwd: Path) -> dict[str, list[str]]:
    names = sorted({*PROGRAMS, "python3"})
    places = {"PATH": None} | {folder: cwd / folder for folder in _PROGRAM_FOLDERS if (cwd / folder).is_dir()}
    return {place: [name for name in names if shutil.which(name, path=path)] for place, path in places.items()}


def _guides(index: ContextIndex) -> Iterator[Passage]:
    """The room is shared evenly, and what a short file leaves goes to the longer ones."""
    names = [name for kind in _GUIDE_KINDS for name in index.files if re.fullmatch(kind, name, re.I)][:_MOST_GUIDES]
    left = _GUIDES
    for done, name in enumerate(sorted(names, key=index.lengths.__getitem__)):
        text = clip(index.stretch(name, 0, index.lengths[name])[1].rstrip(), left // (len(names) - done))
        left -= len(text.encode())
        yield Passage(name, 1, text)
