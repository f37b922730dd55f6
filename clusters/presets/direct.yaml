name: direct
description: A workstation with no scheduler, reached over SSH.
host:  # the login host
scheduler: direct
slots: 4  # set this to the CPUs that jobs may hold at once
poll_interval: 5
grace_period: 10
