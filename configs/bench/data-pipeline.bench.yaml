# Runs free on the mock adapter, whose figures are no result. Pass --model for a real one.
name: data-pipeline
task: Repair the transform of a data pipeline
repeat: 5
tasks: [tasks/daily-revenue]
configs:
  - {id: baseline, loopfile: data-pipeline/naive.yaml}
  - {id: engineered, loopfile: data-pipeline/engineered.yaml}
