answer: '120'
family: warmup
difficulty: warmup
explanation: Factor the number and multiply the exponents plus one.
