# One agent does the work, reviews it itself, and may try once more.
name: cited-report-naive
goal: Write a report that its sources bear out.
agents:
  worker: {adapter: mock, script: worker.yaml}
graph:
  draft: {role: executor, agent: worker}
  crit: {role: critic, agent: worker, of: draft}
rails: {max_iterations: 2, max_cost_usd: 5}
