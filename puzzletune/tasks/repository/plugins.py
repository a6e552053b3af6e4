"""Runs in the grading sandbox, and prints the modules that pytest loads as installed plugins.

A plugin that is absent, or that lies in /workspace, is the project under test and is not printed.
Python 3.8, the standard library only.
"""

from importlib.metadata import distributions
from importlib.util import find_spec

if __name__ == "__main__":
    for distribution in distributions():
        for entry in distribution.entry_points:
            module = entry.value.partition(":")[0].partition(".")[0].strip()
            spec = find_spec(module) if entry.group == "pytest11" else None
            if spec and spec.origin and not spec.origin.startswith("/workspace/"):
                print(module)
