answer: '99'
family: warmup
difficulty: warmup
explanation: Write out 3**45 and add its digits.
