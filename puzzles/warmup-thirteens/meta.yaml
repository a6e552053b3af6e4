answer: '614614'
family: warmup
difficulty: warmup
explanation: Add 13, 26, ..., 3991.
