"""Builds that never hold all the ratings in one process: on Spark, or within a memory budget."""
