answer: cartographers
family: warmup
difficulty: warmup
explanation: Split at the spaces and compare lengths.
