"""Finding a model file: on disk, in the cache, or on the Hugging Face hub."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from ralph.agents.local.convert import check_convertible, convert
from ralph.errors import UsageError
from ralph.protocol import Side
from ralph.system.xdg import xdg_folder

# Two families, so that the judge does not share the writer's blind spots.
DEFAULTS: dict[Side, tuple[str, str]] = {
    "agent": ("unsloth/Qwen3-4B-Instruct-2507-GGUF", "Qwen3-4B-Instruct-2507-Q4_K_M.gguf"),
    "judge": ("ggml-org/gemma-3-4b-it-GGUF", "gemma-3-4b-it-Q4_K_M.gguf"),
}
SMALL, TINY = "HuggingFaceTB/SmolLM2-1.7B-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct"
FALLBACKS = (SMALL, TINY)
CONTEXT, _SMOL_CONTEXT = 16384, 8192

_SOURCES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_HUB_NAME = re.compile(r"(\w[\w.-]*/[\w.-]+)(?:/(.+\.gguf))?")

Say = Callable[[str], None]


@dataclass(frozen=True)
class Model:
    name: str
    path: Path

    @property
    def context(self) -> int:
        """In tokens. ralph's own cache holds only what it converted from SmolLM2."""
        return _SMOL_CONTEXT if self.path.parent == _cache() else CONTEXT


class _UnavailableError(Exception):
    """The hub refused, or could not be reached."""


def check_name(name: str, cwd: Path) -> None:
    path = cwd / os.path.expanduser(name)
    if name and not path.exists() and (not (hub := _HUB_NAME.fullmatch(name)) or hub[1].endswith(".gguf")):
        raise UsageError(f"There is no model at {path}. Use local:FILE.gguf, or local:OWNER/REPO for one on the hub.")


def find_model(name: str, side: Side, cwd: Path, say: Say) -> Model:
    path = cwd / os.path.expanduser(name)
    if name and path.exists():
        return Model(str(path), _converted(path, say) if path.is_dir() else path)
    try:
        if hub := _HUB_NAME.fullmatch(name):
            return Model(name, _download(hub[1], hub[2], say) if hub[2] else _from_repo(hub[1], say))
        return _default(side, say)
    except _UnavailableError as error:
        raise UsageError(
            f"Cannot download {name or 'a model'} ({error}). Check the name and the connection, "
            "or use --agent local:FILE.gguf or another agent."
        ) from None


def _default(side: Side, say: Say) -> Model:
    repo, file = DEFAULTS[side]
    for fallback in FALLBACKS:
        try:
            return Model(repo, _from_repo(repo, say) if repo in FALLBACKS else _download(repo, file, say))
        except _UnavailableError as error:
            say(f"{repo} cannot be downloaded ({error}), so ralph falls back to {fallback}.")
            repo = fallback
    return Model(repo, _from_repo(repo, say))


def _from_repo(repo: str, say: Say) -> Path:
    """A repo's middle-sized GGUF file, or else its safetensors, converted."""
    note = _cache() / f"{repo.replace('/', '--')}.txt"  # remembers the choice, so that the hub is needed only once
    if note.exists() and Path(note.read_text()).is_file():
        return Path(note.read_text())
    files = [] if repo in FALLBACKS else _list(repo)
    whole = [f for f in files if f.endswith(".gguf") and "mmproj" not in f and not re.search(r"-\d+-of-\d+", f)]
    if whole:
        path = _download(repo, min(whole, key=lambda f: ("q4_k_m" not in f.lower(), "q8_0" not in f.lower(), f)), say)
    elif repo in FALLBACKS or "model.safetensors" in files:
        folder = _download(repo, _SOURCES[0], say).parent
        check_convertible(folder, repo)  # before the weights are fetched
        for source in _SOURCES[1:]:
            _download(repo, source, say)
        path = _converted(folder, say)
    else:
        raise UsageError(f"{repo} holds no single-file GGUF model. Name a repo that does; they often end in -GGUF.")
    note.write_text(str(path))
    return path


def _converted(folder: Path, say: Say) -> Path:
    if missing := [source for source in _SOURCES if not (folder / source).exists()]:
        raise UsageError(f"The model folder {folder} has no {missing[0]}. Name a .gguf file instead.")
    check_convertible(folder, str(folder))
    weights = (folder / "model.safetensors").resolve()
    target = _cache() / f"{sha256(f'{weights} {weights.stat().st_mtime_ns}'.encode()).hexdigest()[:16]}.gguf"
    if not target.exists():
        say("Converting the model to GGUF (first time only).")
        convert(folder, target)
    return target


def _download(repo: str, file: str, say: Say) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repo, file), str):
        return Path(cached)
    try:
        size = hf_hub_download(repo, file, dry_run=True).file_size or 0
    except Exception as error:  # the client raises its own errors, its HTTP library's and the system's
        raise _UnavailableError(_cause(error)) from None
    if size > 10_000_000:
        say(f"Downloading {repo} ({size / 1e6:,.0f} MB, first time only).")
    try:
        return Path(hf_hub_download(repo, file))
    except Exception as error:
        raise UsageError(f"The download of {repo} was interrupted ({_cause(error)}). Run the command again.") from None


def _list(repo: str) -> list[str]:
    from huggingface_hub import model_info

    try:
        return [file.rfilename for file in model_info(repo, timeout=30).siblings or ()]
    except Exception as error:
        raise _UnavailableError(_cause(error)) from None


def _cause(error: BaseException) -> str:
    for link in (error, error.__cause__):
        if status := getattr(getattr(link, "response", None), "status_code", None):
            return f"the hub answered {status}"
    return error.strerror if isinstance(error, OSError) and error.strerror else "the hub cannot be reached"


def _cache() -> Path:
    folder = xdg_folder("XDG_CACHE_HOME") / "models"
    folder.mkdir(parents=True, exist_ok=True)
    return folder
