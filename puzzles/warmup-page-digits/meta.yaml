answer: '2430'
family: warmup
difficulty: warmup
explanation: Add the lengths of the page numbers.
