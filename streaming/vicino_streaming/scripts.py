"""The Lua scripts that lie beside this file."""

from importlib.resources import files


def source_of(name: str) -> str:
    return (files("vicino_streaming") / f"{name}.lua").read_text("utf-8")
