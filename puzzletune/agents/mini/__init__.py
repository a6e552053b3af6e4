"""mini-swe-agent, on our model client and our sandbox."""

import os

# On import, mini-swe-agent prints a banner, creates its config folder and loads the `.env` there.
# This package's folder already exists and has no `.env`, so nothing is written or loaded.
os.environ.setdefault("MSWEA_SILENT_STARTUP", "1")
os.environ.setdefault("MSWEA_GLOBAL_CONFIG_DIR", os.path.dirname(__file__))
