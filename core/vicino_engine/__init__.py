"""The recommender itself, as pure computation: profiles and a model in, lists and ratings out. No I/O."""
