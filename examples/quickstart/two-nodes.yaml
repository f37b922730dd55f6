# The same training on two nodes of a cluster that has MPI and numpy. Put in your cluster's name.
name: two-nodes
cluster: my-cluster
code: {upload: .}
command: python3 train.py {{args}}
launcher: mpirun
resources: {nodes: 2, ranks_per_node: 1, walltime: 10m}
params: {lr: 0.05, steps: 300, pause: 0.15}
