answer: '8938'
family: warmup
difficulty: warmup
explanation: Subtract the dates, leap days included.
