answer: '8275'
family: warmup
difficulty: warmup
explanation: Sieve the integers below 300 and add the primes.
