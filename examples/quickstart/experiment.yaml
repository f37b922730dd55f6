# Two ranks on this machine. `qboard serve --demo` submits this on its first start.
name: demo
cluster: local
code: {upload: .}
command: python3 train.py {{args}}
resources: {ranks_per_node: 2, walltime: 10m}
params: {lr: 0.05, steps: 300, pause: 0.15}
