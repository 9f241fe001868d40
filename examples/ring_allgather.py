"""Print a ring allgather as a collsim schedule file.

python3 ring_allgather.py 8 1024 > ring.json && collsim verify ring.json
"""

import argparse
import json
from typing import Any


def program(me: int, ranks: int, count: int) -> dict[str, Any]:
    """Return the operations of one rank."""

    def block(i: int) -> list[Any]:
        return ["dst", i % ranks * count, count]

    ops: list[dict[str, Any]] = [{"op": "copy", "dst": block(me), "src": ["src", 0, count]}]
    for step in range(ranks - 1):
        filled = len(ops) - 1  # the operation that wrote the block to pass on
        ops.append({"op": "send", "peer": (me + 1) % ranks, "src": block(me - step), "after": [filled]})
        ops.append({"op": "recv", "peer": (me - 1) % ranks, "dst": block(me - step - 1)})
    return {"ops": ops}


def main() -> None:
    parser = argparse.ArgumentParser(description="Print a ring allgather as a collsim schedule file.")
    parser.add_argument("ranks", type=int)
    parser.add_argument("count", type=int, help="elements in each rank's block")
    args = parser.parse_args()
    schedule = {
        "format": "collsim-schedule",
        "version": 1,
        "collective": "allgather",
        "ranks": args.ranks,
        "count": args.count,
        "programs": [program(me, args.ranks, args.count) for me in range(args.ranks)],
    }
    print(json.dumps(schedule, indent=1))


if __name__ == "__main__":
    main()
