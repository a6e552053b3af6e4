# Runs free on the mock adapter, whose figures are no result. Pass --model for a real one.
name: fix-test
task: Fix the failing test in a seeded repository, and touch nothing else
repeat: 5
tasks: [tasks/room-agenda]
configs:
  - {id: baseline, loopfile: fix-test/naive.yaml}
  - {id: engineered, loopfile: fix-test/engineered.yaml}
