name: polynomials
code: {upload: .}
command: python3 train.py {{args}}
resources: {walltime: 5m}
plan:
  - {lr: 0.01, degree: 3}
  - {lr: 0.1, degree: 3}
  - {lr: 0.1, degree: 5}
repeats: 3
