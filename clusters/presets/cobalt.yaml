name: cobalt
description: Any Cobalt cluster.
host:  # the login host
scheduler: cobalt
