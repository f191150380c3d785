"""Secrets in people's files: which files are keys, and the text of the others with its secrets masked."""

import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ralph.system.private_keys import find_private_keys
from ralph.system.secret_formats import find_formats
from ralph.system.secret_settings import find_generated_values, find_settings
from ralph.system.secret_values import looks_generated

MARK = "[redacted:"
_MOST_PASSES = 4
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")

_LARGEST_KEY = 64_000
_KEY_NAME = re.compile(
    r"""[._]netrc | \.pgpass | pgpass\.conf | \.?git-credentials | \.?htpasswd | \.vault[-_](token|pass\w*)(\.txt)?
    | id_(rsa|dsa|ecdsa|ed25519)([._-].*)? | (.*_)?(credentials|accesskeys)\.csv
    | .*\.(p12|pfx|jks|keystore|ppk|kdbx|keytab)""",
    re.X,
)
_STORE_NAME = re.compile(
    r"""\.env([._-].*)? | .*\.env(\.(local|prod\w*|bak))? | \.envrc(\..*)? | \.dockercfg | \.?credentials\.json
    | client_secrets?(_.*)?\.json | (.*\.)?kubeconfig(\.ya?ml)?""",
    re.X,
)
_STORE_NAME_IF_FILLED = re.compile(
    r"""\.(npmrc|yarnrc(\.yml)?|pypirc|my\.cnf|s3cfg|boto|terraformrc) | .*\.(tfvars|tfstate(\.backup)?|ovpn)
    | (.*[._-])?(secrets?|credentials?|creds)(\.(json|ya?ml|toml|ini|cfg|conf|properties))?""",
    re.X,
)
_STORE_NAME_IF_GENERATED = re.compile(r"(.*[._-])?(tokens?|auth)\.(json|ya?ml|toml)")
_TRANSLATIONS = frozenset({"i18n", "l10n", "lang", "locale", "locales", "translations"})
_ONE_VALUE_NAME = re.compile(r"(.*[._-])?(pass(word|wd)?|secret|token|(api|secret|private|access)[_-]?key)(\.txt)?")
_HARMLESS_NAME = re.compile(
    r".*[._-](example|sample|template|tmpl|tpl|dist|defaults|schema)(\..*)?|(example|sample|template)\..*"
    r"|.*\.(pub|md|rst|py|[cm]?[jt]sx?|go|rs|rb|java|c|h|log)"
)
_STORES = [
    re.compile(pattern, re.S)
    for pattern in (
        r'\{(?=.*"type": ?"(service_account|authorized_user)").*"(private_key|refresh_token)": ?"[^"<${]',
        r'\{\s*("keys":\s*\[\s*\{)?(?=[^{]*"kty":)[^{]*"[dk]": ?"[\w-]{20}',
        r'\{\s*"auths":.*"auth": ?"\w',
        r"(?=apiVersion|clusters)(?=.*\nkind: Config\b).*\n +(client-key-data|token): +\w",
        r"(#[^\n]*\n|\s)*+\[[\w .-]+\]\s*+(\w+ *=[^\n]*\n)*?aws_secret_access_key *= *\w",
        r"(https?://[^\s/:@]+:[^\s/@]+@[^\s/]+\s*)++\Z",
    )
]
# PKCS #1, PKCS #8, SEC 1 and PKCS #12 in DER start with a version number, and a certificate does not.
_BINARY_KEY = re.compile(rb"\x30(\x82..|\x81.|[\x2e-\x7f])\x02\x01(\x00[\x02\x30]|\x01\x04|\x03\x30)", re.S)
_PUBLIC = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}(CERTIFICATE|PUBLIC KEY|PARAMETERS|CRL)|^(ssh|ecdsa)-\S+ AAAA")
_COMMENTS = re.compile(r"(#.*\s*)*+")
_LINE_OF_PEM = re.compile(
    r"----.*|[A-Za-z0-9+/=]*|#.*|(Bag|Key) Attributes.*|(subject|issuer)=.*"
    r"|(Proc-Type|DEK-Info|Version|Comment|localKeyID|friendlyName):.*"
)


class Secret(NamedTuple):
    """Where one stands. It never spans lines."""

    start: int
    end: int
    kind: str
    counts: bool = True
    """False for each line of a private key but the first."""


def mask(text: str) -> tuple[str, int]:
    """The text with `[redacted:KIND]` in place of each secret, and their number. Every line keeps its number."""
    number = 0
    for _ in range(_MOST_PASSES):  # a mark can change how its neighbour reads
        if not (found := find_secrets(plain := without_colours(text))):
            break
        text, number = replace_secrets(plain, found), number + sum(secret.counts for secret in found)
    return text, number


def without_colours(text: str) -> str:
    """A coloured log has a terminal's codes between a name and its value."""
    return _COLOUR.sub("", text) if "\x1b" in text else text


def find_secrets(text: str, *, any_name: bool = False) -> list[Secret]:
    """In order, and apart. With `any_name`, a random value counts whatever it is assigned to."""
    # It must keep every position, and İ is the one letter that would become two.
    lower = text.replace("İ", "I").replace("\xa0", " ").replace("\r", "\n").lower()
    found = [Secret(*line, "private-key", line is key[0]) for key in find_private_keys(text) for line in key]
    found += [Secret(*one) for one in (*find_formats(text, lower), *find_settings(text, lower))]
    if any_name:
        found += [Secret(*one) for one in find_generated_values(text)]
    apart: list[Secret] = []
    for secret in sorted(found, key=lambda one: (one.start, -one.end)):
        if text.endswith(MARK, 0, secret.start):
            continue
        if not apart or secret.start > apart[-1].end:
            apart.append(secret)
        elif secret.end > apart[-1].end:
            apart[-1] = apart[-1]._replace(end=secret.end)
    return apart


def replace_secrets(text: str, secrets: Iterable[Secret]) -> str:
    pieces, position = [], 0
    for secret in secrets:
        pieces += [text[position : secret.start], f"{MARK}{secret.kind}]"]
        position = secret.end
    return "".join([*pieces, text[position:]])


def is_key_file(path: Path) -> bool:
    """Whether the file is a key or a store of credentials, rather than a file that may have one in it."""
    data = _head(path)
    return data is not None and (_is_only_keys(path, data) or _is_store(path, _ascii(data)))


def holds_only_keys(path: Path) -> bool:
    """Whether it is a key file with nothing else to read. A `.env` or a kubeconfig has settings too."""
    data = _head(path)
    return data is not None and _is_only_keys(path, data)


def _is_store(path: Path, text: str) -> bool:
    name = path.name.lower()
    if name == "credentials.json" and _TRANSLATIONS.intersection(path.parts[-3:]):
        return _has_generated_secret(text)
    if _STORE_NAME.fullmatch(name) or (path.parent.name, name) in ((".kube", "config"), (".aws", "credentials")):
        return not _HARMLESS_NAME.fullmatch(name)
    if _STORE_NAME_IF_FILLED.fullmatch(name) and find_secrets(text):
        return True
    if _STORE_NAME_IF_GENERATED.fullmatch(name) and _has_generated_secret(text):
        return True
    return any(store.match(text) for store in _STORES)


def _is_only_keys(path: Path, data: bytes) -> bool:
    name, text = path.name.lower(), _ascii(data)
    if _KEY_NAME.fullmatch(name) and not _HARMLESS_NAME.fullmatch(name):
        return True
    if _BINARY_KEY.match(data) or text.startswith(("PuTTY-User-Key-File-", "Private-Key: (")):
        return True
    is_named_key = name.endswith((".pem", ".key", "keyfile"))
    if any(find_private_keys(text)):
        return is_named_key or all(_LINE_OF_PEM.fullmatch(line.strip()) for line in text.splitlines())
    if is_named_key:
        return _is_raw_key(data, text)
    word = _COMMENTS.sub("", text, count=1)
    if len(word.split(maxsplit=1)) != 1:
        return False
    if _ONE_VALUE_NAME.fullmatch(name) or (path.parent.name == "secrets" and "." not in name):
        return looks_generated(word, 6) and "=" not in word.rstrip("=")
    return [(secret.start, secret.end) for secret in find_secrets(word)] == [(0, len(word))]


def _is_raw_key(data: bytes, text: str) -> bool:
    """Random bytes, or their digits. The same endings are used for certificates, translations and Keynote."""
    if _PUBLIC.search(text) or data.startswith((b"PK\3\4", b"\x30\x82", b"\x99")):
        return False
    if len(text) < 0.7 * len(data) and b"\0" not in data[:4] and "\ufffd" in data.decode(errors="replace")[:-1]:
        return True
    lines = text.splitlines()
    words = [line for line in lines if re.fullmatch(r"[\w+/-]+=*", line)]
    return (
        len(words) == len(lines) == 1 or any(looks_generated(word, 32) for word in words) or _has_generated_secret(text)
    )


def _has_generated_secret(text: str) -> bool:
    return any(looks_generated(text[secret.start : secret.end], 8) for secret in find_secrets(text))


def _ascii(data: bytes) -> str:
    """Keys are ASCII, and this finds it in any encoding."""
    return data.replace(b"\0", b"").decode("ascii", "ignore").strip()


def _head(path: Path) -> bytes | None:
    """The start of a regular file. It is empty if the file cannot be read, so that its name still counts."""
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            return None
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return file.read(_LARGEST_KEY)
    except PermissionError:
        return b""
    except (OSError, ValueError):
        return None
