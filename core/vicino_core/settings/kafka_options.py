"""Reads the `kafka_options` setting. It holds passwords, so no error here repeats any of it."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

_PAIR = re.compile(r"\s*([a-z][\w.]*)\s*=(.*)", re.DOTALL)
_SECRET = re.compile(r"password|secret|passphrase|\.pem$|\.config$")
# A password may hold `,name=`, so only the start of one of librdkafka's own names ends it.
_OWN_NAME = re.compile(
    r"\s*(debug|log_level|(allow|api|auto|bootstrap|broker|check|client|connections|consume|coordinator|enable"
    r"|fetch|group|heartbeat|https|isolation|log|max|message|metadata|partition|plugin|queued|receive"
    r"|reconnect|retry|sasl|security|session|socket|ssl|statistics|topic)\.[a-z_.]+)\s*="
)


def read_kafka_options(given: Any) -> Any:
    """librdkafka's dotted names with text values, from a TOML table, a JSON object or `a=1,b=2`."""
    if isinstance(given, str):
        given = _from_json(given) if given.lstrip().startswith("{") else _from_pairs(given)
    return dict(_flattened(given, "")) if isinstance(given, Mapping) else given


def _from_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"is not valid JSON at character {error.pos + 1}") from None


def _from_pairs(text: str) -> dict[str, str]:
    # Docker's --env-file leaves the quotes around a value in it.
    text = text[1:-1] if text[:1] in ("'", '"') and text[0] == text[-1] else text
    options: dict[str, str] = {}
    name = ""
    for part in text.split(",") if text.strip() else ():
        pair = _PAIR.fullmatch(part)
        if pair and (not _SECRET.search(name) or _OWN_NAME.match(part)):
            name = pair[1]
            options[name] = pair[2]
        elif name:
            options[name] += f",{part}"
        else:
            raise ValueError("give name=value,name=value, or a JSON object")
    return {name: value if _SECRET.search(name) else value.strip(" ,") for name, value in options.items()}


def _flattened(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """The table with dotted names again: TOML reads `sasl.password = ...` as a table `sasl` with a key
    `password`.
    """
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", json.dumps(value) if isinstance(value, bool | int | float) else value
