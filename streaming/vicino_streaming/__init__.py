"""The nearline tier: the worker, the archiver and restore."""
