"""From an HTTP request to its route: keys, limits, arguments and dispatch."""
