answer: '1148400'
family: warmup
difficulty: warmup
explanation: Convert to hours, then multiply by 3600.
