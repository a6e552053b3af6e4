answer: '633'
family: warmup
difficulty: warmup
explanation: Check the digit sum of each integer.
