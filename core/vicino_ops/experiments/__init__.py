"""Experiments on live traffic: their declaration, the lists that users were shown, and the results."""
