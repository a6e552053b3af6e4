answer: '494209'
family: warmup
difficulty: warmup
explanation: Add n**3 for n from 1 to 37.
