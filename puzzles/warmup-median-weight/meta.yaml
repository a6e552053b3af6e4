answer: '561'
family: warmup
difficulty: warmup
explanation: Sort the nine numbers and take the fifth.
