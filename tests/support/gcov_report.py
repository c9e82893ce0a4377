"""Judges the output of `gcov -b --json-format --stdout`, on stdin. Run it in the project's folder.

Debian's gcovr cannot read what GCC 16's gcov writes.
"""

import json
import os
import sys
from collections import Counter

LINES_LEAST = 0.9
EVERY_BRANCH_IN = "src/policy/"


def read_counts(reports):
    """By (path, line) and (path, line, branch). A header's counts are summed over its users."""
    lines, branches = Counter(), Counter()
    for report in map(json.loads, reports):
        for file in report["files"]:
            path = os.path.relpath(os.path.join(report["current_working_directory"], file["file"]))
            for line in file["lines"] if path.startswith("src/") else ():
                lines[path, line["line_number"]] += line["count"]
                for index, branch in enumerate(line["branches"]):
                    branches[path, line["line_number"], index] += branch["count"]
    return lines, branches


def print_missed(what, counts):
    """Returns the share that was reached."""
    missed = {}
    for (path, line, *_), count in counts.items():
        if not count:
            missed.setdefault(path, set()).add(line)
    for path, lines in sorted(missed.items()):
        print(f"{path}:", *sorted(lines))
    reached = sum(count > 0 for count in counts.values())
    print(f"{what}: {reached:,} of {len(counts):,} ({reached / len(counts):.1%})\n")
    return reached / len(counts)


def main():
    lines, branches = read_counts(sys.stdin)
    line_share = print_missed("lines", lines)
    branch_share = print_missed(f"branches in {EVERY_BRANCH_IN}", {
        key: count for key, count in branches.items() if key[0].startswith(EVERY_BRANCH_IN)})
    return 0 if line_share >= LINES_LEAST and branch_share == 1 else 1


sys.exit(main())
