answer: esuohthgil
family: warmup
difficulty: warmup
explanation: Reverse the letters.
