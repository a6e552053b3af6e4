answer: '1104'
family: warmup
difficulty: warmup
explanation: Count the multiples of 7 and of 11, less those of 77.
