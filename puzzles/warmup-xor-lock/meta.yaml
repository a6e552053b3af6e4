answer: '54723'
family: warmup
difficulty: warmup
explanation: XOR the binary forms bit by bit.
