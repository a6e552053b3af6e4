answer: '129702'
family: warmup
difficulty: warmup
explanation: Reverse the digits, then add.
