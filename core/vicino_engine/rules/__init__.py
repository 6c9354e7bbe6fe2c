"""Business rules. `base` says what one is, and `registry` lists them."""
