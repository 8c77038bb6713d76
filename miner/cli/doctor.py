"""The command that checks a machine."""

import json
from argparse import Namespace


def doctor(arguments: Namespace) -> None:
    """Report what is installed, and check that training works on this machine."""
    from miner.doctor.report import examine

    findings = []
    for finding in examine(arguments.device or "auto"):
        findings.append(finding)
        if not arguments.json:
            mark = "" if finding.outcome == "ok" else f"{finding.outcome.upper()}: "
            print(f"{finding.name:<11}{mark}{finding.text}", flush=True)
    failed = [finding.name for finding in findings if finding.outcome == "failed"]
    if arguments.json:
        details = {finding.name: {"outcome": finding.outcome, "text": finding.text} for finding in findings}
        print(json.dumps({"works": not failed, **details}, indent=2))
    else:
        print(f"\nTraining will not work. Failed: {', '.join(failed)}." if failed else "\nTraining will work.")
    if failed:
        raise SystemExit(1)
