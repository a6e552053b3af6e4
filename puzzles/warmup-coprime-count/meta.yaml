answer: '288'
family: warmup
difficulty: warmup
explanation: It is Euler's totient of 1260.
