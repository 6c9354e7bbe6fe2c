"""What the learned predictors share: vector arithmetic, ridge regression per row, and the Bayesian fit."""
