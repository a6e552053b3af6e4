answer: '199'
family: warmup
difficulty: warmup
explanation: Count the years divisible by 4, less the centuries not divisible by 400.
