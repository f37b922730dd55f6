name: slurm
description: Any Slurm cluster. Discover its partitions once your account is connected.
host:  # the login host
scheduler: slurm
