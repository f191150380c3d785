"""Secrets in people's files: which files are keys, and the text of the others with its secrets masked."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from ralph.system.secret_formats import find_formats, find_private_keys
from ralph.system.secret_settings import find_settings, looks_generated

_LARGEST_KEY = 64_000
_STORE = re.compile(
    r"""\.env([._-].*)? | .*\.env(\.(local|prod\w*|bak))? | \.envrc(\..*)? | [._]netrc | \.pgpass | pgpass\.conf
    | \.?git-credentials | \.?htpasswd | \.vault[-_](token|pass\w*) | \.dockercfg | id_(rsa|dsa|ecdsa|ed25519)([._-].*)?
    | \.?credentials\.(json|csv) | client_secrets?(_.*)?\.json | (.*\.)?kubeconfig(\.ya?ml)?
    | .*\.(p12|pfx|jks|keystore|ppk|kdbx|keytab)""",
    re.X,
)
_STORE_IF_FILLED = re.compile(
    r"""\.(npmrc|yarnrc(\.yml)?|pypirc|my\.cnf|s3cfg|boto|terraformrc) | .*\.(tfvars|tfstate(\.backup)?|ovpn)
    | (.*[._-])?(secrets?|credentials?|creds|tokens?|auth)(\.(json|ya?ml|toml|ini|cfg|conf|properties))?""",
    re.X,
)
_ONE_VALUE = re.compile(r"(.*[._-])?(password|passwd|secret|token|api[_-]?key|key)(\.txt)?")
_NOT_A_STORE = re.compile(
    r".*[._-](example|sample|template|tmpl|tpl|dist|defaults|schema)(\..*)?|(example|sample|template)\..*"
    r"|.*\.(pub|md|rst|py|[cm]?[jt]sx?|go|rs|rb|java|c|h|log)"
)
_DOCUMENTS = [
    re.compile(pattern, re.S)
    for pattern in (
        r'\s*\{(?=.*"type":\s*"(service_account|authorized_user)").*"(private_key|refresh_token)":\s*"[^"<${]',
        r'\s*\{\s*("keys":\s*\[\s*\{)?(?=[^{]*"kty":)[^{]*"[dk]":\s*"[\w-]{20}',
        r'\s*\{\s*"auths":.*"auth":\s*"\w',
        r"(?=apiVersion|clusters)(?=.*\nkind: Config\b).*\n +(client-key-data|token): +\w",
        r"(#[^\n]*\n|\s)*+\[[\w .-]+\]\s*(\w+ *=[^\n]*\n)*?aws_secret_access_key *= *\w",
        r"(https?://[^\s/:@]+:[^\s/@]+@[^\s/]+\s*)++\Z",
    )
]
# PKCS #1, PKCS #8, SEC 1 and PKCS #12 in DER start with a version number, and a certificate does not.
_BINARY_KEY = re.compile(rb"\x30(\x82..|\x81.|[\x2e-\x7f])\x02\x01(\x00[\x02\x30]|\x01\x04|\x03\x30)", re.S)
_PUBLIC = re.compile(r"-----BEGIN [A-Z0-9 ]*(CERTIFICATE|PUBLIC KEY|PARAMETERS|CRL)|^(ssh|ecdsa)-\S+ AAAA")
_AROUND_A_KEY = re.compile(
    r"-----.*|[A-Za-z0-9+/=]{16,}|\S*=|\S{0,16}|(Bag|Key) Attributes.*|(subject|issuer)=.*"
    r"|(Proc-Type|DEK-Info|Version|Comment|localKeyID|friendlyName):.*"
)


def mask(text: str) -> tuple[str, int]:
    """The text with `[redacted:KIND]` in place of each secret, and their number. Every line keeps its number."""
    pieces, position, number = [], 0, 0
    for start, end, kind, is_first in sorted(_find(text), key=lambda found: (found[0], -found[1])):
        if start >= position:
            pieces += [text[position:start], f"[redacted:{kind}]"]
            number += is_first
        position = max(position, end)
    return "".join([*pieces, text[position:]]), number


def _find(text: str) -> Iterator[tuple[int, int, str, bool]]:
    lower = text.replace("İ", "I").lower()  # the one letter that would become two
    for lines in find_private_keys(text):
        yield from ((*line, "private-key", line is lines[0]) for line in lines)
    for found in (*find_formats(text, lower), *find_settings(text, lower)):
        yield *found, True


def is_key_file(path: Path) -> bool:
    """Whether the file is a key or a store of credentials, rather than a file that may have one in it."""
    data = _head(path)
    if data is None:
        return False
    name = path.name.lower()
    if _is_bare_key(name, data):
        return True
    if not _NOT_A_STORE.fullmatch(name):
        if _STORE.fullmatch(name) or (path.parent.name, name) in ((".kube", "config"), (".aws", "credentials")):
            return True
        if _STORE_IF_FILLED.fullmatch(name) and mask(_ascii(data))[1]:
            return True
    return len(data) < _LARGEST_KEY and any(document.match(_ascii(data)) for document in _DOCUMENTS)


def _is_bare_key(name: str, data: bytes) -> bool:
    text = _ascii(data).strip()
    if _BINARY_KEY.match(data) or text.startswith("PuTTY-User-Key-File-"):
        return True
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")]
    is_one_word = len(lines) == 1 and " " not in lines[0]
    if "PRIVATE KEY" in text and any(find_private_keys(text)):
        starts_bare = text.startswith("-----") and "\\n" in text and len(lines) == 1
        return starts_bare or name.endswith((".pem", ".key")) or all(map(_AROUND_A_KEY.fullmatch, lines))
    if name.endswith((".pem", ".key")):
        if _PUBLIC.search(text) or data.startswith((b"PK\3\4", b"\x30\x82", b"\x99")):  # Keynote, DER or OpenPGP
            return False
        is_raw = b"\0" not in data[:4] and len(text) < 0.7 * len(data) and not _is_utf8(data)
        return is_raw or (is_one_word and "=" not in text.rstrip("=")) or any(_is_key_material(line) for line in lines)
    if is_one_word and _ONE_VALUE.fullmatch(name):
        return looks_generated(lines[0], 6)
    return is_one_word and bool(re.fullmatch(r"\[redacted:\S*\]", mask(lines[0])[0])) and "[" not in text


def _is_key_material(line: str) -> bool:
    return bool(re.fullmatch(r"[\w+/=-]+", line)) and looks_generated(line, 32)


def _is_utf8(data: bytes) -> bool:
    return "\ufffd" not in data.decode(errors="replace")[:-1]


def _ascii(data: bytes) -> str:
    """Keys are ASCII, and this finds it in any encoding."""
    return data.replace(b"\0", b"").decode("ascii", "ignore")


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
