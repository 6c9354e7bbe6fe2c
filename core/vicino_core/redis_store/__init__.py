"""Redis: its keys, its streams, and the scripts that change them."""
