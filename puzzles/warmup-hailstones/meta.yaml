answer: '118'
family: warmup
difficulty: warmup
explanation: Apply the rule and count the steps until 1.
