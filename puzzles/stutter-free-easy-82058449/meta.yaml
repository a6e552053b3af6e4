answer: SLISIXIW
family: stutter-free
difficulty: easy
seed: '1'
explanation: 'The number of ways to finish a word depends only on how many tiles of each letter are
  left and on which letter came last, so it can be memoised on the sorted counts. There are 960 words.
  Choose each letter in turn, skipping whole blocks of earlier words: the entry is number 147 of the
  216 that start S, number 3 of the 24 that start SL, number 3 of the 18 that start SLI, and so on,
  to SLISIXIW.'
milestones:
- description: The number of words in the dictionary
  value: '960'
- description: The number of words with the right first letter
  value: '216'
- description: The number of words with the right first two letters
  value: '24'
