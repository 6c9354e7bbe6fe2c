"""The home: the folder that holds everything of one installation, and safe ways to change it."""

from vicino_core.home.layout import Home

__all__ = ["Home"]
