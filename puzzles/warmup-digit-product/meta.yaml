answer: '362880'
family: warmup
difficulty: warmup
explanation: Multiply the eight digits.
