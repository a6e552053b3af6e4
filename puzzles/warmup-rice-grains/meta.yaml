answer: '2167642195943'
family: warmup
difficulty: warmup
explanation: Compute both powers exactly and subtract.
