answer: '45213'
family: warmup
difficulty: warmup
explanation: Substitute x = 23.
