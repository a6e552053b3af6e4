answer: '185136'
family: warmup
difficulty: warmup
explanation: 'Order matters: 58 * 57 * 56.'
