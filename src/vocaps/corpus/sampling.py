"""Subsampling that does not depend on a periodic or grouped order of the items."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import islice, zip_longest


def sample_stratified[Item](items: Sequence[Item], count: int, get_stratum: Callable[[Item], Hashable]) -> list[Item]:
    """Draw up to `count` items with a fixed seed, equally from each stratum as far as its size allows.

    Every stratum is represented, even if that exceeds `count`. The items keep their order.
    """
    strata = defaultdict(list)
    for index in random.Random(0).sample(range(len(items)), len(items)):
        strata[get_stratum(items[index])].append(index)
    interleaved = (index for indices in zip_longest(*strata.values()) for index in indices if index is not None)
    return [items[index] for index in sorted(islice(interleaved, max(count, len(strata))))]
