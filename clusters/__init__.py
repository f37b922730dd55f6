"""How to reach a cluster and talk to its scheduler. Knows nothing of experiments."""
