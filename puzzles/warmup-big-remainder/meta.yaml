answer: '60'
family: warmup
difficulty: warmup
explanation: Use modular exponentiation.
