# Plan, build and test a repository, with no journal.
prompt: ../prompts/repository.md
