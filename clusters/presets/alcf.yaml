name: alcf
description: PBS Pro in ALCF's style, with queues like those of Polaris. Logging in takes a one-time code.
host:  # the login host
scheduler: pbspro
options:
  place: scatter
directives:
  - -l filesystems=home:eagle  # mandatory: a job waits while one of these is down
needs_allocation: true
queues:  # check these limits against the machine's own guide
  - name: debug
    is_default: true
    min_nodes: 1
    max_nodes: 2
    min_walltime: "00:05:00"
    max_walltime: "01:00:00"
    default_walltime: "01:00:00"
    max_jobs: 1
  - name: prod  # routes each job to a queue for its size
    min_nodes: 10
    min_walltime: "00:05:00"
    max_walltime: "24:00:00"
    default_walltime: "01:00:00"
