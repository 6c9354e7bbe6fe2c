"""The ranking methods. `base` says what one is, and `registry` lists them."""
