"""The language of `where`: a condition as a tree, and its parser."""
