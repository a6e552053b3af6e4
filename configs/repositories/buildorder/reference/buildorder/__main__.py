import argparse
import sys
from pathlib import Path

from .graph import load

parser = argparse.ArgumentParser(prog="buildorder")
parser.add_argument("file", type=Path)
parser.add_argument("--stages", action="store_true")
arguments = parser.parse_args()
try:
    graph = load(arguments.file.read_text())
    lines = map(" ".join, graph.stages()) if arguments.stages else graph.order()
except ValueError as error:
    sys.exit(str(error))
for line in lines:
    print(line)
