"""What a tidy does to each place that holds data."""
