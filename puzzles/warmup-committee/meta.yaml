answer: '100947'
family: warmup
difficulty: warmup
explanation: It is the binomial coefficient C(23, 6).
