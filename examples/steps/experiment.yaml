# Three experiments, each of which starts when the one before has succeeded.
name: curve
cluster: local
code: {upload: .}
resources: {walltime: 10m}
steps:
  - name: prepare
    command: python3 prepare.py
  - name: sweep
    command: python3 train.py --data "$QBOARD_INPUT_DIR/data.npz" {{args}}
    plan: [{degree: 1}, {degree: 5}, {degree: 15}]
  - name: evaluate
    command: python3 evaluate.py --model "$QBOARD_INPUT_DIR/model.npz"
