# A model-based search over an mlrMBO parameter set: 10 + 3 x 5 = 25 of its 45 points.
name: spiral-search
cluster: local
code: {upload: .}
candle: {dir: ., script: spiral}
env: {OMP_NUM_THREADS: 1}
resources: {walltime: 5m}
objective: {metric: val_loss}
search:
  space: space.R
  design_size: 10
  propose_points: 5
  max_iterations: 3
  max_budget: 45
