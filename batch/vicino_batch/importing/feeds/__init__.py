"""A source that is read again and again, of which only what changed is stored."""
