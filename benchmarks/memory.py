"""Measures how recall's time grows with the number of stored runs: python -m benchmarks.memory [--graph]"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

from maf_ci.memory.policy_memory import GraphPolicyMemory
from tests.memory.logs import called, cue, memory_of, red, store_run

SIZES = (1000, 10_000)
SEARCHES = 40
VERBS = ("parse", "load", "render", "merge", "split", "encode", "retry", "sort", "round", "expire", "lock", "send")
NOUNS = ("date", "user", "invoice", "token", "path", "cache", "header", "row", "queue", "price", "zone", "order")
MESSAGES = ("assert {} == 5", "KeyError: {}", "IndexError: index {} out of range", "TypeError: takes {} arguments")


def failure(dice):
    """1,728 tests in 144 files, so that at 10,000 runs most failures have been met before."""
    verb, noun, other = dice.choice(VERBS), dice.choice(NOUNS), dice.choice(NOUNS)
    message = dice.choice(MESSAGES).format(dice.randrange(100))
    return {"test": f"test_{verb}_{noun}_with_{other}", "message": message, "file": f"tests/test_{noun}_{other}.py"}


def fill(root, numbers, dice):
    failures = []
    for number in numbers:
        failures.append(failure(dice))
        path = failures[-1]["file"].replace("tests/test_", "src/")
        store_run(
            root,
            f"20260101-{number:06}-{dice.getrandbits(32):08x}",
            check=red(**failures[-1]),
            path=path,
            tried=[f"attempt {number}"],
            fix=f"fix {number}" if dice.random() < 0.6 else None,
            more=[called("fs.read", path)] * 5,
            days_ago=dice.uniform(0, 80),
        )
    return failures


def timed(work, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*arguments)
    return result, time.perf_counter() - wall, time.process_time() - cpu


def measure_graph(root):
    memory = memory_of(root)
    _, rebuild, _ = timed(lambda: memory.update_graph(rebuild=True))
    with GraphPolicyMemory(memory.library.archive) as rules:
        first, *later = (timed(rules.failure_count, [f"src/date_{noun}.py"])[1] for noun in NOUNS)
    megabytes = (root / ".maf/memory.kuzu").stat().st_size / 1e6
    print(
        f"  graph: {megabytes:.0f} MB, rebuilt in {rebuild:.1f} s; a policy's first query {first * 1000:.0f} ms, "
        f"later ones {statistics.median(later) * 1000:.0f} ms"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graph", action="store_true", help="Also rebuild and query the graph.")
    with_graph = parser.parse_args().graph
    dice, failures = random.Random(1), []
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for size in SIZES:
            failures += fill(root, range(len(failures), size), dice)
            memories, _, indexing = timed(memory_of(root).library.rebuild)
            # Each search opens memory anew and compares it with the folder of runs, as a run does.
            cues = [cue(**one) for one in dice.sample(failures, SEARCHES)]
            searches = [timed(lambda asked: memory_of(root).scopes.search(asked), asked) for asked in cues]
            hits = sum(
                one[0][0].memory.signatures[0] == asked.signatures[0] for one, asked in zip(searches, cues, strict=True)
            )
            wall, cpu = (statistics.median(search[column] for search in searches) * 1000 for column in (1, 2))
            print(
                f"{size:,} runs, {memories:,} memories (indexed in {indexing:.1f} s of CPU): median recall "
                f"{wall:.0f} ms, {cpu:.0f} ms of CPU; the same failure came first in {hits} of {SEARCHES}"
            )
            if with_graph:
                measure_graph(root)


if __name__ == "__main__":
    main()
