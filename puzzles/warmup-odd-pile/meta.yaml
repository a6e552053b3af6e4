answer: '200000'
family: warmup
difficulty: warmup
explanation: Add 101, 103, ..., 899.
