answer: '39916800'
family: warmup
difficulty: warmup
explanation: It is 11 factorial.
