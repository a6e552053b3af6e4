answer: '9316'
family: warmup
difficulty: warmup
explanation: 'Each pair shakes once: 137 * 136 / 2.'
