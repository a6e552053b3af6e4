answer: '125'
family: warmup
difficulty: warmup
explanation: Sieve the integers below 700.
