"""What the command line and the server both report: health, experiments and stray ratings."""
