"""Hides passwords, tokens and keys in whatever is shown or stored."""

import re
from typing import Any
from urllib.parse import SplitResult, urlsplit

MASK = "***"
_SECRET_NAME = re.compile(
    r"(?:secret|password|passwd|passphrase|pwd|token|credentials?|signature|authorization"
    r"|(?<![a-z])(?:sig|pass|sas)"
    r"|(?:access|account|api|private|secret|shared|encryption)[-_.]?key(?:[-_.]?id)?"
    r"|account\.key\.[\w.-]+)$",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?<![\w.-])([\w.-]+)[ \t]*=[ \t]*")
_QUOTED = r"""'(?:\\.|''|[^'])*'|"(?:\\.|[^"])*"|\{(?:\}\}|[^}])*\}"""
_VALUE_AFTER = {
    **dict.fromkeys("?&", re.compile(r"[^&\s]+")),
    ";": re.compile(rf"{_QUOTED}|[^;\n]+(?=;)|[^;\s]+"),
}
_VALUE = re.compile(rf"{_QUOTED}|\S+")
_URL = re.compile(r"(?<![a-z\d+])([a-z][a-z\d+]*)://(?:[^\s/@:]*:(?!\d+\b)[^@\n]*@)?\S*", re.I)
_OTHER_LOGINS = re.compile(
    r"(jdbc:oracle:\w+:[^/@\s]+/)\S+(?=@)|(Authorization['\"]?: ['\"]?\w+ )[^\s'\"]+", re.I
)
_FILE_SYSTEM = re.compile(r"file|s3.?|gs|abfss?|wasbs?|adl|\w*hdfs|viewfs|dbfs|s?ftp|oci|oss")


def masked(value: Any) -> Any:
    """Text, or lists and dicts of it, without secrets. Paths to different files stay different."""
    if isinstance(value, dict):
        return {
            key: MASK if isinstance(item, str) and _SECRET_NAME.search(str(key)) else masked(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [masked(item) for item in value]
    if not isinstance(value, str):
        return value
    text = _OTHER_LOGINS.sub(rf"\1\2{MASK}", _URL.sub(_without_login, value))
    return _without_secret_values(text)


def _without_secret_values(text: str) -> str:
    """`name=value`, in a URL's query, a connection string or a command line."""
    kept, position = [], 0
    for name in _NAME.finditer(text):
        before = text[name.start() - 1 : name.start()]
        is_folder = before == "/"
        if name.start() < position or is_folder or not _SECRET_NAME.search(name[1]):
            continue
        if value := _VALUE_AFTER.get(before, _VALUE).match(text, name.end()):
            kept += [text[position : value.start()], MASK]
            position = value.end()
    return "".join(kept) + text[position:]


def _without_login(url: re.Match[str]) -> str:
    scheme, rest = url[1], url[0].partition("://")[2]
    end = _login_end(scheme.lower(), rest)
    user, colon, _ = rest[: max(end, 0)].partition(":")
    if end > 0 and scheme.lower().endswith(("http", "https")):  # The user may be a token.
        login = MASK
    elif colon:
        login = f"{user}:{MASK}"
    else:  # A user's name, or Azure's container.
        login, end = "", 0
    return f"{scheme}://{login}{_URL.sub(_without_login, rest[end:])}"


def _login_end(scheme: str, rest: str) -> int:
    """The position of the @ before the host, or -1. People do not escape their passwords."""
    address = re.split(r"[?;]\w+=", rest)[0]
    parts = _parsed(address)
    if not _has_valid_port(parts):  # The password has a character that ends a host.
        address = address if "@" in address else rest
        return address.find("@") if _FILE_SYSTEM.fullmatch(scheme) else address.rfind("@")
    is_database = not scheme.startswith("http") and ":" in parts.netloc
    if not _FILE_SYSTEM.fullmatch(scheme) and (parts.password or is_database):
        return address.rfind("@")
    return parts.netloc.rfind("@")


def _parsed(address: str) -> SplitResult:
    # urlsplit refuses these characters in a login. Their stand-ins keep every position.
    return urlsplit("//" + re.sub(r"[\[\]]|[^!-~]", "_", address))


def _has_valid_port(parts: SplitResult) -> bool:
    try:
        return bool(parts.port) or not parts.netloc.endswith(":")
    except ValueError:
        return False
