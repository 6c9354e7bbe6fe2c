"""The places that settings are read from: vicino.toml, and the `VICINO_*` variables."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from vicino_core.errors import VicinoError
from vicino_core.home.layout import SETTINGS_FILE
from vicino_core.settings.declarations import HOME_VARIABLE, declared_settings, variable_name

# What Kubernetes injects for a Service, and Docker for a link, whose name starts with `vicino`.
# Each is matched as NAME=value, since VICINO_PORT and VICINO_AIRFLOW_PORT are also settings.
_INJECTED = re.compile(
    r"""VICINO(_\w+)?_(
        SERVICE_(HOST|PORT(_\w+)?)=
        | PORT=(tcp|udp|sctp)://
        | PORT_\d+_(TCP|UDP|SCTP)(_\w+)?=
        | NAME=/
        | ENV_[^=]+=
    )""",
    re.VERBOSE,
)


def read_toml(home_path: Path) -> dict[str, Any]:
    """The content of the home's vicino.toml, if it has one."""
    path = home_path / SETTINGS_FILE
    try:
        return tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except UnicodeDecodeError:
        raise VicinoError(f"{path} is not valid TOML: save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        # The character may be part of a password.
        cause = re.sub(r"character .* \(at", "character (at", str(error))
        raise VicinoError(f"{path} is not valid TOML: {cause}") from None


def read_variables() -> dict[str, str]:
    """The `VICINO_*` variables, by their settings' dotted keys. Refuses one that is no setting."""
    keys = {variable_name(key): key for key, _ in declared_settings()}
    ours = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("VICINO_") and value and not _INJECTED.match(f"{name}={value}")
    }
    if unknown := sorted(ours.keys() - keys.keys() - {HOME_VARIABLE}):
        raise VicinoError(f"The variable {unknown[0]} is not a setting.")
    return {keys[name]: value for name, value in ours.items() if name in keys}
