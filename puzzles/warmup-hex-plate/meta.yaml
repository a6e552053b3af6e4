answer: '517033'
family: warmup
difficulty: warmup
explanation: Read the digits in base 16.
