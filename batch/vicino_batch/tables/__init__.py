"""The item-to-item tables. Each has one shape: item, neighbour, weight."""
