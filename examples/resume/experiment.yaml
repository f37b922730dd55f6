# A minute of training in jobs of half a minute.
name: resume
cluster: local
code: {upload: .}
command: python3 train.py
resources: {walltime: "00:00:30"}
continuation: {max_attempts: 4, warning: 5}
retries: 2
