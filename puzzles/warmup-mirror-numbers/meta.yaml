answer: '298'
family: warmup
difficulty: warmup
explanation: Count the integers that equal their reverse.
