"""An event: its fields, its checks, its fixed-width record, and which events stand after the merge."""
