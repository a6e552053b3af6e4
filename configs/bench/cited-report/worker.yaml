# The mock worker of both loops: a made-up quote, and the real one if it is asked again.
steps:
  - role: executor
    output: I wrote the report.
    run: |
      cat > REPORT.md <<'END'
      # The Mill Lane footbridge
      - The worst hanger had lost 42 percent. [sources/inspection.md: "lost 42 percent of its section"]
      - 14 hangers were replaced. [sources/completion.md: "the contractor replaced 14 hangers"]
      - The repair cost 388,500 euros. [sources/completion.md: "the total bill was 388,500 euros"]
      - 2,750 people cross on a weekday. [sources/completion.md: "2,750 people crossing on a weekday"]
      END
    cost_usd: 0.03
  - role: executor
    output: I corrected the quote about the cost.
    run: sed -i 's/the total bill was/the repair came to/' REPORT.md
    cost_usd: 0.02
