answer: '189'
family: warmup
difficulty: warmup
explanation: Apply Euclid's algorithm.
