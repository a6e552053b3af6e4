answer: '54189'
family: warmup
difficulty: warmup
explanation: Read the digits in base 2.
