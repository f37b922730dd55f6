# Horovod on two nodes. Put in the names of your cluster and of its environment with Horovod.
name: horovod
cluster: my-cluster
environment: horovod
code: {upload: .}
command: python train.py {{args}}
launcher: mpirun  # of the MPI that Horovod was built with
resources: {nodes: 2, ranks_per_node: 1, walltime: 10m}
params: {lr: 0.05, steps: 200}
objective: {metric: mean_loss}
timeline: true
