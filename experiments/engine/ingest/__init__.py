"""From files on the cluster to stored points, logs and exit records."""
