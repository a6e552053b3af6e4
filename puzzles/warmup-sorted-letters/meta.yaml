answer: bcehknorw
family: warmup
difficulty: warmup
explanation: Sort the letters and join them.
