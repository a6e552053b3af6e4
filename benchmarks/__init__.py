"""Trials that take too long for the tests. docs/benchmarks.md has their figures."""

import os

# Else DSPy and LiteLLM fetch a table of models from the web.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
