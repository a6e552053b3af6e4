answer: '5467'
family: warmup
difficulty: warmup
explanation: Subtract the minimum from the maximum.
