answer: '813'
family: warmup
difficulty: warmup
explanation: Count the integers with at least one 7.
