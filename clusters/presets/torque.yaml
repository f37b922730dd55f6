name: torque
description: Any Torque cluster.
host:  # the login host
scheduler: torque
