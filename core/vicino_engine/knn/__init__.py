"""Textbook neighbourhood methods: the similarities, and the search for neighbours on either axis."""
