"""Rating predictors. `contract` says what one is, and `registry` lists them."""
