answer: '17'
family: warmup
difficulty: warmup
explanation: Write the number in base 2 and count the ones.
