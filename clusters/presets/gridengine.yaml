name: gridengine
description: Any Grid Engine cluster. Its options name the parallel environments and resources.
host:  # the login host
scheduler: gridengine
