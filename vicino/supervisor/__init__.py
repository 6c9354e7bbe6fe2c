"""What `vicino up` starts and keeps running."""
