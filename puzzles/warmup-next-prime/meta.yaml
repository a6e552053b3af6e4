answer: '31469'
family: warmup
difficulty: warmup
explanation: Test the integers after 31400 in turn.
