name: pbspro
description: Any PBS Professional or OpenPBS cluster.
host:  # the login host
scheduler: pbspro
