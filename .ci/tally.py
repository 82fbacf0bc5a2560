"""Adds up the JUnit reports of the steps of a run, and exits with 1 if anything failed.

A step that fails without a failed test, or that leaves out a report, counts as one failure.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    marks = {child.tag for child in case}
    if marks & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in marks else "passed"


def count_step(status: str, reports: list[Path]) -> Counter[str]:
    written = [report for report in reports if report.exists()]
    counts = Counter(
        outcome(case) for report in written for case in ElementTree.parse(report).iter("testcase")
    )
    if status != "0" or written != reports:
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", nargs="+", action="append", help="NAME STATUS [REPORT]...")
    total: Counter[str] = Counter()
    for name, status, *reports in parser.parse_args().step:
        counts = count_step(status, [Path(report) for report in reports])
        print(f"{name}: {'FAILED' if counts['failed'] else 'ok'}")
        total += counts
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
