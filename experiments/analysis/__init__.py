"""The readings behind the charts: curves, what a sweep showed, and how runs differ."""
