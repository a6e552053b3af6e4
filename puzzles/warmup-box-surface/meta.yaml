answer: '7230'
family: warmup
difficulty: warmup
explanation: Add the areas of the six faces.
