"""Making runs of folders of results, which are on a cluster or in an uploaded archive."""
