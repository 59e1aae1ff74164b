"""Reads a config from YAML and applies `--set`."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import yaml

from fraud_spark.config.job import DEFAULT_KINDS, Config
from fraud_spark.errors import BadInput, in_file

MAX_CONFIG_BYTES = 1_000_000
MAX_CONFIG_VALUES = 100_000


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f'"{key.value}" is given twice', problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_config(path: str, overrides: Sequence[str] = ()) -> Config:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read the config {path}: {error.strerror}.") from None
    return parse_config(content, path, overrides)


def parse_config(content: bytes, path: str, overrides: Sequence[str] = ()) -> Config:
    if len(content) > MAX_CONFIG_BYTES:
        raise BadInput(f"{path} is over {MAX_CONFIG_BYTES:,} bytes, too large to be a config.")
    settings = _parse(content, path)
    if not isinstance(settings, dict):
        raise BadInput(f"{path} is not a config: it must hold keys such as `input` and `columns`.")
    settings.setdefault("name", Path(path).stem)
    with in_file(path):
        return with_overrides(settings, overrides)


def with_overrides(settings: dict[str, Any], overrides: Sequence[str]) -> Config:
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals or not key:
            raise BadInput(f'--set takes key.path=value, found "{override}".')
        path = key.strip().split(".")
        if path[0] == "models" and set(path[1:2]) & set(DEFAULT_KINDS):
            settings = {"models": {kind: {"kind": kind} for kind in DEFAULT_KINDS}} | settings
        settings = _with(settings, path, _parse(value, f"--set {key}"))
    return Config.checked(settings)


def _parse(text: bytes | str, where: str) -> Any:
    try:
        value = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadInput(f"{where}, line {line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BadInput(f"{where}: not valid YAML: {str(error).splitlines()[0]}.") from None
    # Aliases can make a small file stand for an endless one.
    pending = [value]
    for _ in range(MAX_CONFIG_VALUES):
        if not pending:
            return value
        item = pending.pop()
        pending += (
            item.values() if isinstance(item, dict) else item if isinstance(item, list) else []
        )
    raise BadInput(f"{where} holds over {MAX_CONFIG_VALUES:,} values, too many to be a config.")


def _with(settings: Any, path: list[str], value: Any) -> Any:
    """A copy of `settings` with `value` at `path`. A number picks an item of a list."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(settings, list) and key.isdigit():
        if int(key) >= len(settings):
            raise BadInput(
                f"--set names item {key} of a list of {len(settings)}, numbered from 0. To add an "
                "item, set the whole list."
            )
        return [
            _with(item, rest, value) if n == int(key) else item for n, item in enumerate(settings)
        ]
    group = settings if isinstance(settings, dict) else {}
    return group | {key: _with(group.get(key), rest, value)}
