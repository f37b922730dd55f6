"""Readers of the files that experiment trackers and metrics loggers write.

They follow the contract of `experiments.readers`, and need none of the libraries that write them.
"""
