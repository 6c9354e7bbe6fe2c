"""Every feature through every interface, on a small input and a large one, beside a peer or a floor."""

import argparse
import warnings
from pathlib import Path

from benchmarks.features import api, commands, library
from benchmarks.features.inputs import SIZES, Input
from benchmarks.features.table import print_table

# The first makes the homes that the others use.
PARTS = {
    "setup": commands.make_home,
    "commands": commands.measure,
    "HTTP": api.measure,
    "Python": library.measure,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--work", type=Path, required=True, help="where inputs and homes are kept between runs")
parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--inputs", nargs="+", choices=SIZES, default=list(SIZES))
arguments = parser.parse_args()
warnings.filterwarnings("ignore", module="implicit")
inputs = [Input(name, arguments.work / name) for name in arguments.inputs]
for part in arguments.parts:
    print_table(part, {given.name: PARTS[part](given) for given in inputs})
