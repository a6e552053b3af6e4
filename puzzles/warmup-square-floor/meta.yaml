answer: '2945'
family: warmup
difficulty: warmup
explanation: Take the integer square root.
