"""Reads, for pages and the API alike: ranking, filters, charts, comparison, export and usage."""
