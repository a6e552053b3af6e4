# The mock worker of both loops: a wrong fix, and the right one if it is asked again.
steps:
  - role: executor
    output: A merged span must keep its own end.
    run: sed -i 's/(merged\[-1\]\[0\], end)/(merged[-1][0], merged[-1][1])/' rooms/spans.py
    cost_usd: 0.03
  - role: executor
    output: A merged span must keep the later of the two ends.
    run: sed -i 's/\[0\], merged\[-1\]\[1\])/[0], max(merged[-1][1], end))/' rooms/spans.py
    cost_usd: 0.02
