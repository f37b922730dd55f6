"""Folders of results that qboard did not make: which files count, and which folders are runs."""
