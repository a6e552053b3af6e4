# One agent does the work, reviews it itself, and may try once more.
name: data-pipeline-naive
goal: Make the pipeline's totals right.
agents:
  worker: {adapter: mock, script: worker.yaml}
graph:
  repair: {role: executor, agent: worker}
  crit: {role: critic, agent: worker, of: repair}
rails: {max_iterations: 2, max_cost_usd: 5}
