"""Data and storage: events, the log, the catalogue, models, settings and Redis. It does no recommending."""
