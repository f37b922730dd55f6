name: alcf
description: ALCF's Polaris, with PBS Pro, as its guide stood in August 2026. Logging in takes a one-time code.
host:  # the login host
scheduler: pbspro
options:
  place: scatter
directives:
  - -l filesystems=home:eagle  # mandatory: a job waits while one of these is down
needs_allocation: true
queues:
  - name: debug
    is_default: true
    min_nodes: 1
    max_nodes: 2
    min_walltime: "00:05:00"
    max_walltime: "01:00:00"
    default_walltime: "01:00:00"
    max_cpus_per_node: 64  # 32 cores of two hardware threads
    max_gpus_per_node: 4
    max_jobs: 1
  - name: debug-scaling
    min_nodes: 1
    max_nodes: 10
    min_walltime: "00:05:00"
    max_walltime: "01:00:00"
    default_walltime: "01:00:00"
    max_cpus_per_node: 64
    max_gpus_per_node: 4
    max_jobs: 1
  - name: prod  # routes each job to small, medium or large, which take no jobs directly
    min_nodes: 10
    max_nodes: 496
    min_walltime: "00:05:00"
    max_walltime: "24:00:00"
    max_walltime_by_nodes:
      - 10-24 03:00:00
      - 25-99 06:00:00
    default_walltime: "01:00:00"
    max_cpus_per_node: 64
    max_gpus_per_node: 4
  - name: preemptable  # a job in demand may kill these without warning
    min_nodes: 1
    max_nodes: 10
    min_walltime: "00:05:00"
    max_walltime: "72:00:00"
    default_walltime: "01:00:00"
    max_cpus_per_node: 64
    max_gpus_per_node: 4
    max_jobs: 20  # for the whole project
  - name: capacity
    min_nodes: 1
    max_nodes: 4
    min_walltime: "00:05:00"
    max_walltime: "168:00:00"
    default_walltime: "01:00:00"
    max_cpus_per_node: 64
    max_gpus_per_node: 4
    max_jobs: 2
  - name: demand  # only for projects that have asked ALCF for it
    min_nodes: 1
    max_nodes: 56
    min_walltime: "00:05:00"
    max_walltime: "01:00:00"
    default_walltime: "01:00:00"
    max_cpus_per_node: 64
    max_gpus_per_node: 4
# Most of ALCF's modules are found only after `module use`. An experiment's own modules load after
# the set-up, so they are found too.
environments:
  - name: conda  # ALCF's PyTorch, TensorFlow and JAX
    is_default: true
    setup: |
      module use /soft/modulefiles
      module load conda
      conda activate base
  - name: modules-only
    setup: module use /soft/modulefiles
