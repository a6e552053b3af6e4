# `puzzletune demo`: sized for a small model on two CPU cores.
model: local/HuggingFaceTB/SmolLM2-1.7B-Instruct
family: warmup
temperature: 0
max_tokens: 220
step_limit: 1
command_timeout: 10
cpus: 1
sample: 32
test_fraction: 0.5
test_runs: 1        # at temperature 0, a second run would repeat the first
max_rollouts: 24
