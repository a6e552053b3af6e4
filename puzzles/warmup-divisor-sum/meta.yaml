answer: '7840'
family: warmup
difficulty: warmup
explanation: Add every d that divides 2964, with 1 and 2964.
