# Four runs of a CANDLE model, from an unrolled parameter file.
name: spiral-plan
cluster: local
code: {upload: .}
candle: {dir: ., script: spiral}
env: {OMP_NUM_THREADS: 1}
resources: {walltime: 5m}
plan: plan.txt
