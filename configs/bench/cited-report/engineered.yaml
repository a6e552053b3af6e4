# A reviewed plan, a tester, and a panel of critics whose findings are merged.
name: cited-report-engineered
goal: Write a report that its sources bear out.
agents:
  worker: {adapter: mock, script: worker.yaml}
  checker: {adapter: mock}
  skeptic: {adapter: mock}
graph:
  plan: {role: planner, agent: worker}
  plan-crit: {role: critic, agent: checker, of: plan}
  draft: {role: executor, agent: worker, after: plan-crit}
  test: {role: tester, after: draft, run: python3 check_citations.py}
  crit:
    role: critic
    panel: [checker, skeptic]
    of: draft
    after: test
    prompt: Fail the report if a question is unanswered, or a quote does not bear out its claim.
  merge: {role: synthesizer, agent: checker, after: crit}
rails: {max_iterations: 4, max_cost_usd: 5, stall_after: 3}
verdict: {policy: all-pass}
