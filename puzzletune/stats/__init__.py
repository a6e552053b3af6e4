"""Statistics: the tests, intervals and verdicts that compare two arms."""
