name: theta
description: A dated example of Cobalt. ALCF's Theta, a Cray XC40, was retired at the end of 2023.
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
  - name: default
    min_nodes: 128
    max_nodes: 4100
    min_walltime: "00:30:00"
    max_walltime: "24:00:00"
    max_walltime_by_nodes:
      - 128-255 03:00:00
      - 256-383 06:00:00
      - 384-639 09:00:00
      - 640-801 12:00:00
    default_walltime: "01:00:00"
    max_cpus_per_node: 256
    max_gpus_per_node: 0
    max_jobs: 20
