# Federated averaging over three hospitals, on this machine. Each shows as a node of its own.
name: federated
cluster: local
code: {upload: .}
command: python3 train.py {{args}}
resources: {walltime: 10m}
params: {nodes: 3, rounds: 10, epochs: 2, lr: 0.05}
objective: {metric: val_loss}
