"""Times the auditor, at its default budget, on each broken mechanism.

python -m tests.benchmarks.auditor [--delay SECONDS] [--correct] [--only WORD]
"""

import argparse
import time

from fivelock.audit import audit_function
from tests.audit.mechanisms import BROKEN, CORRECT


def slowed(function, delay):
    def call(given):
        time.sleep(delay)
        return function(given)

    return call if delay else function


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delay", type=float, default=0, help="seconds added to each call")
    parser.add_argument("--correct", action="store_true", help="audit the correct mechanisms instead")
    parser.add_argument("--only", default="", help="a word in the names of the mechanisms to audit")
    arguments = parser.parse_args()
    cases = {name: case for name, case in (CORRECT if arguments.correct else BROKEN).items() if arguments.only in name}
    flagged, slowest = 0, 0.0
    for name, case in cases.items():
        started = time.perf_counter()
        audit = audit_function(slowed(case.function, arguments.delay), 1, **case.options)
        seconds = time.perf_counter() - started
        flagged, slowest = flagged + audit.violation, max(slowest, seconds)
        codes = ", ".join(finding.code for finding in audit.findings)
        print(f"{name:36} {seconds:5.1f} s {audit.calls:>10,} calls  ε ≥ {audit.epsilon_lower_bound:4.2f}  {codes}")
    print(f"{flagged} of {len(cases)} flagged; the slowest audit took {slowest:.1f} s")


if __name__ == "__main__":
    main()
