"""The `vicino` command."""
