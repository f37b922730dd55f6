name: theta
description: ALCF's Theta, a Cray XC40 with Cobalt. Logging in takes a one-time code.
host:  # the login host
scheduler: cobalt
needs_allocation: true
max_jobs: 20
queues:
  - name: debug-cache-quad
    is_default: true
    min_nodes: 1
    max_nodes: 8
    max_walltime: "01:00:00"
    default_walltime: "01:00:00"
    max_cpus_per_node: 256  # 64 cores of four hardware threads
    max_gpus_per_node: 0
    max_jobs: 1
  - name: debug-flat-quad
    min_nodes: 1
    max_nodes: 8
    max_walltime: "01:00:00"
    default_walltime: "01:00:00"
    max_cpus_per_node: 256
    max_gpus_per_node: 0
    max_jobs: 1
  # Cobalt itself enforces the steps below 24 hours: 3 hours from 128 nodes, 6 from 256, 9 from
  # 384, 12 from 640 and 24 from 802.
  - name: default
    min_nodes: 128
    min_walltime: "00:30:00"
    max_walltime: "24:00:00"
    default_walltime: "01:00:00"
    max_cpus_per_node: 256
    max_gpus_per_node: 0
    max_jobs: 20
