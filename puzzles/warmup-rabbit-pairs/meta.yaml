answer: '433494437'
family: warmup
difficulty: warmup
explanation: Apply F(n) = F(n-1) + F(n-2) up to n = 43.
