"""The long kill loop, run by hand: `make kill-loop ROUNDS=200 FIRST_SEED=0`."""

import os
from collections import Counter

from support.boards import board_on
from support.kills import KillLoop
from support.namespaces import MB, Disk


def test_many_kills(driver, small_cache):
    first, count = int(os.environ.get("FIRST_SEED", 0)), int(os.environ.get("ROUNDS", 200))
    rounds = []
    with Disk(2048 * MB) as disk, board_on(disk) as board:
        loop = KillLoop(driver, board)
        for seed in range(first, first + count):
            print("seed", seed, end=": ", flush=True)
            rounds.append(loop.play(seed))
            print(*rounds[-1], flush=True)
    for title, column in zip(("killed", "in the stage", "while a layer was made", "status"), zip(*rounds)):
        print(f"{title}:", dict(Counter(column)))
