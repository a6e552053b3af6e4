answer: '1779'
family: warmup
difficulty: warmup
explanation: Multiply matching entries and add.
