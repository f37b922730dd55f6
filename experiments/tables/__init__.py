"""Lists of experiments and runs, for pages and the API alike: finding, ranking and export."""
