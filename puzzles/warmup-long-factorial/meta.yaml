answer: '129'
family: warmup
difficulty: warmup
explanation: Compute 85! and count its digits.
