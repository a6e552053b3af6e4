# Runs free on the mock adapter, whose figures are no result. Pass --model for a real one.
name: cited-report
task: Write a report in which every claim quotes a bundled source
repeat: 5
tasks: [tasks/footbridge-report]
configs:
  - {id: baseline, loopfile: cited-report/naive.yaml}
  - {id: engineered, loopfile: cited-report/engineered.yaml}
