# A reviewed plan, a tester, and a panel of critics whose findings are merged.
name: data-pipeline-engineered
goal: Make the pipeline's totals right.
agents:
  worker: {adapter: mock, script: worker.yaml}
  checker: {adapter: mock}
  skeptic: {adapter: mock}
graph:
  plan: {role: planner, agent: worker}
  plan-crit: {role: critic, agent: checker, of: plan}
  repair: {role: executor, agent: worker, after: plan-crit}
  test: {role: tester, after: repair, run: python3 validate.py}
  crit:
    role: critic
    panel: [checker, skeptic]
    of: repair
    after: test
    prompt: Review the diff. Fail it if it suits only the sample, or changes the data.
  merge: {role: synthesizer, agent: checker, after: crit}
rails: {max_iterations: 4, max_cost_usd: 5, stall_after: 3}
verdict: {policy: all-pass}
