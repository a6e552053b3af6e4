answer: '719'
family: warmup
difficulty: warmup
explanation: Add the code of each character; the first is a capital.
