answer: '295240'
family: warmup
difficulty: warmup
explanation: Add n*n for n = 2, 4, ..., 120.
