"""What every tier shares: events, the log, settings, the model format, Redis access and scoring."""
