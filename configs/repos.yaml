# `puzzletune run --config repos --model ...`: does a journal help on the bundled repositories?
puzzles: repositories
condition: [baseline, journaling]
runs: 3
grading_timeout: 600
test_timeout: 20
