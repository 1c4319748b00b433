"""Runs `maf init` and then `maf doctor`, with no edit between them, on each repository of a list.

python -m benchmarks.onboarding.first_run RESULTS.jsonl [--source ADDRESS] [--only OWNER/NAME ...]

A suite has run if a check that runs tests has passing tests, by maf's count or by the runner's own marks, or exits with
status 0. Repositories that RESULTS.jsonl already holds are skipped.
"""

import argparse
import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.onboarding.clones import MAF, clone, environment, scripted

LIST = Path(__file__).with_name("repositories.json")
_RAN = re.compile(r"` passed in [\d.]+ s(?!, 0 tests)|, [1-9][\d,]* tests? passing|\n *✔ ")


def trial(source: str, name: str, commit: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="maf-onboarding-") as folder:
        scratch = Path(folder)
        checkout, env = scratch / name.partition("/")[2], environment(scratch)
        clone(source, name, commit, checkout)
        init = subprocess.run([*MAF, "init"], cwd=checkout, env=env, capture_output=True, text=True)
        command = [*MAF, "doctor", "--json", *scripted(scratch)]
        doctor = subprocess.run(command, cwd=checkout, env=env, capture_output=True, text=True)
    diagnoses = json.loads(doctor.stdout)["diagnoses"] if doctor.stdout else []
    suites = [one for one in diagnoses if one["topic"].startswith("check tests")]
    checks = [one for one in diagnoses if one["topic"].startswith("check ")]
    return {
        "name": name,
        "ran": bool(suites) and all(_RAN.search(one["detail"]) for one in suites),
        "green": doctor.returncode == 0 and not any(one["warning"] for one in checks),
        "init": init.stdout + init.stderr,
        "doctor": doctor.stderr,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--source", default="https://github.com/{owner}/{name}")
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    options.results.touch()
    results = [json.loads(line) for line in options.results.read_text().splitlines()]
    done = {result["name"] for result in results}
    for name, commit in json.loads(LIST.read_text()).items():
        if name not in done and name in (options.only or [name]):
            results.append(trial(options.source, name, commit))
            with options.results.open("a") as file:
                print(json.dumps(results[-1]), file=file)
    for result in results:
        print(f"{result['name']:32} {'ran' if result['ran'] else 'MISSED':7} {'green' if result['green'] else ''}")
    ran, green = (sum(result[key] for result in results) for key in ("ran", "green"))
    print(f"Every suite ran on {ran} of {len(results)}. Every check was green on {green}.")


if __name__ == "__main__":
    main()
