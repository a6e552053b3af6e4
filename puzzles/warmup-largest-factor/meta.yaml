answer: '347'
family: warmup
difficulty: warmup
explanation: Divide out the small primes until a prime is left.
