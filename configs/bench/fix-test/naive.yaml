# One agent does the work, reviews it itself, and may try once more.
name: fix-test-naive
goal: Make the failing test pass by mending its cause.
agents:
  worker: {adapter: mock, script: worker.yaml}
graph:
  fix: {role: executor, agent: worker}
  crit: {role: critic, agent: worker, of: fix}
rails: {max_iterations: 2, max_cost_usd: 5}
