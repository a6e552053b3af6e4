# The baseline, and a journal that the agent writes and reads between the parts of its work.
prompt: ../prompts/journaling.md
files:
  .journal/README.md: journal-guide.md
journal: .journal
