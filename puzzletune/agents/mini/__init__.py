"""mini-swe-agent, on our model client and our sandbox."""

import os

from platformdirs import user_cache_dir

# Else its import prints a banner and loads the keys and limits of the user's own mini-swe-agent.
os.environ.setdefault("MSWEA_SILENT_STARTUP", "1")
os.environ.setdefault("MSWEA_GLOBAL_CONFIG_DIR", user_cache_dir("puzzletune"))
