"""Offline evaluation: split the events, ask each method through the one scorer, and measure."""
