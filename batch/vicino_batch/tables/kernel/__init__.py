"""Exact top-k item tables from a users × items matrix."""

from vicino_batch.tables.kernel.api import neighbors, top_k_product

__all__ = ["neighbors", "top_k_product"]
