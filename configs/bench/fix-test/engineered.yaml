# A reviewed plan, a tester, and a panel of critics whose findings are merged.
name: fix-test-engineered
goal: Make the failing test pass by mending its cause.
agents:
  worker: {adapter: mock, script: worker.yaml}
  checker: {adapter: mock}
  skeptic: {adapter: mock}
graph:
  plan: {role: planner, agent: worker}
  plan-crit: {role: critic, agent: checker, of: plan}
  fix: {role: executor, agent: worker, after: plan-crit}
  test: {role: tester, after: fix, run: python3 tests.py}
  crit:
    role: critic
    panel: [checker, skeptic]
    of: fix
    after: test
    prompt: Review the diff. Fail it if it touches an unrelated file, or suits only the test.
  merge: {role: synthesizer, agent: checker, after: crit}
rails: {max_iterations: 4, max_cost_usd: 5, stall_after: 3}
verdict: {policy: all-pass}
