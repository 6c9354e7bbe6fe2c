"""`auto`, the default method: candidate generation, and then a small neural ranker that each build trains.

A profile's newest items are its seeds (seeds.py). Their links give the candidates (candidates.py), each
candidate gets a row of features (feature_registry.py, features.py), and a network scores it (network.py).
scoring.py runs these in one compiled call.
"""
