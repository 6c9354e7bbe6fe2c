"""The online tier: the HTTP API."""
