answer: '6084'
family: warmup
difficulty: warmup
explanation: Divide 468 * 1014 by their greatest common divisor.
