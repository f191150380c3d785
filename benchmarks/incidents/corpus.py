"""The incidents, and the one large folder in which their files lie among routine paperwork."""

import tomllib
from pathlib import Path
from random import Random

import msgspec

_HERE = Path(__file__).parent
_ROUTINE = tomllib.loads((_HERE / "routine.toml").read_text(encoding="utf-8"))
_NOTES, _LOGS = 60, 4
SETS = ("tuning", "held_out")


class Cause(msgspec.Struct, frozen=True):
    claim: str
    """As a drill might put it, in other words than the file's."""
    path: str
    quote: str


class Incident(msgspec.Struct, frozen=True):
    name: str
    language: str
    claim: str
    topics: list[str]
    decoy: str
    causes: list[Cause]
    """From the top down."""
    files: dict[str, str]

    def path(self, name: str) -> str:
        return f"files/{self.name}/{name}"


def incidents(which: str) -> list[Incident]:
    return [
        msgspec.convert({"name": path.stem, **tomllib.loads(path.read_text(encoding="utf-8"))}, Incident)
        for path in sorted((_HERE / which).glob("*.toml"))
    ]


def write_corpus(root: Path) -> None:
    """Every incident is searched for among the files of all."""
    files = {
        incident.path(name): text
        for which in SETS
        for incident in incidents(which)
        for name, text in _files(incident).items()
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n", encoding="utf-8")


def _files(incident: Incident) -> dict[str, str]:
    random = Random(incident.name)

    def sentence(kind: str) -> str:
        a, b = random.sample(incident.topics, 2)
        return random.choice(_ROUTINE[kind]).format(a=a, b=b, n=random.randint(100, 9999), d=random.randint(2, 28))

    def notes(paragraphs: int) -> list[str]:
        return [" ".join(sentence(incident.language) for _ in range(random.randint(2, 4))) for _ in range(paragraphs)]

    def log(lines: int) -> list[str]:
        return [
            f"{hour // 60 % 24:02}:{hour % 60:02}:{random.randrange(60):02} {sentence('log')}" for hour in range(lines)
        ]

    files = {f"routine/note-{number}.md": "\n\n".join(notes(6)) for number in range(_NOTES)}
    files |= {f"routine/day-{number}.log": "\n".join(log(300)) for number in range(_LOGS)}
    for name, text in incident.files.items():  # what matters is seldom a file of its own
        if name.endswith(".log"):
            files[name] = "\n".join([*log(200), text, *log(200)])
        else:
            files[name] = "\n\n".join([*notes(3), text, *notes(3)]) if name.endswith(".md") else text
    return files
