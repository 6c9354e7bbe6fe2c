"""Settings: how each is declared, and how flags, variables, the home and vicino.toml combine."""

from vicino_core.settings.declarations import HOME_VARIABLE, Settings, make_settings
from vicino_core.settings.recipe import load_settings

__all__ = ["HOME_VARIABLE", "Settings", "load_settings", "make_settings"]
