# Journaling with the skills of a JaRVIS checkout, which --jarvis-checkout names.
prompt: ../prompts/jarvis.md
jarvis: true
env:
  JARVIS_DIR: /workspace/.jarvis
journal: .jarvis/journal
