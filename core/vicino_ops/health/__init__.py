"""How an installation is doing: the facts behind `vicino status`, the metrics and the console."""

from vicino_ops.health.check import check_health
from vicino_ops.health.facts import Health, duration

__all__ = ["Health", "check_health", "duration"]
