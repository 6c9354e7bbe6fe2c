"""What is known of items besides their events: titles, tags, availability and free fields."""
