"""What a job is sent with: its paths on the cluster, its resolved site and its script."""
