answer: '19'
family: warmup
difficulty: warmup
explanation: Count the five vowels, with repeats.
