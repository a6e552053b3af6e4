"""`python optimize/gepa_optimize.py` is `puzzletune optimize`."""

import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    # In place of this script's folder, whose modules must not pass for top-level ones.
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    sys.argv.insert(1, "optimize")
    runpy.run_module("puzzletune", run_name="__main__")
