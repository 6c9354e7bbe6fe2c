"""What lists need to know of each item: its index, its terms, its filters and whether it is trending."""
