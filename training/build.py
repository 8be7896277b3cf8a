"""Trains the shipped adapter on the families here."""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
from families import Family, read_anchors, read_families

from dedupe_lab.core.settings import DEFAULT_MODEL, load_settings
from dedupe_lab.embedding import adapters
from dedupe_lab.embedding.embedder import open_embedder
from dedupe_lab.text.passages import read_passage
from dedupe_lab.training.fitting import fit
from dedupe_lab.training.lessons import ANCHORS_PER_LESSON, TEXTS_PER_LESSON, Lesson

# The anchors' files hold runs of this many titles from one project, which are the hardest to keep apart.
_RUN = 40


@cache
def embedded(text: str) -> str:
    return read_passage(text, None).text


def batches(families: Sequence[Family], random: Random) -> Iterator[list[Family]]:
    """A batch has one category, since in a store only the records of one failure type are rivals."""
    while True:
        waiting, full = defaultdict(list), []
        for family in random.sample(families, len(families)):
            waiting[family.category].append(family)
            if sum(len(one.reports) for one in waiting[family.category]) >= TEXTS_PER_LESSON - 4:
                full.append(waiting.pop(family.category))
        yield from random.sample(full, len(full))


def lessons(families: Sequence[Family], seed: int) -> Iterator[Lesson]:
    random, anchors, plain = Random(seed), read_anchors(), open_embedder(DEFAULT_MODEL, load_settings())
    words = [word.lower() for text in anchors for word in text.split() if word.isalpha() and len(word) > 3]
    for batch in batches(families, random):
        # A failure pattern's text starts with its type, which users name as they like. It must not draw texts together.
        made_up = "_".join(random.sample(words, 2))
        [prefix] = random.choices([f"{batch[0].category}: ", f"{made_up}: ", ""], [0.5, 0.15, 0.35])
        issues = np.array([f"{at}{issue}" for at, family in enumerate(batch) for issue, _ in family.reports])
        start = random.randrange(len(anchors) - _RUN)
        others = [embedded(text) for text in random.sample(anchors[start : start + _RUN], ANCHORS_PER_LESSON)]
        yield Lesson(
            [prefix + embedded(text) for family in batch for _, text in family.reports],
            issues[:, None] == issues,
            issues[:, None] != issues,
            [prefix + text for text in others],
            plain.embed(others).vectors,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=adapters.DEFAULT_FILE)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--rank", type=int, default=48)
    parser.add_argument("--rate", type=float, default=1.5e-3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    def on_step(_: int, left: int) -> None:
        if left % 50 == 0:
            print(f"{left} steps left", flush=True)

    families = [family for family in read_families() if not family.is_held_out]
    taught = lessons(families, options.seed)
    factors = fit(taught, options.rank, options.steps, options.rate, options.seed, options.device, on_step)
    options.out.write_bytes(data := adapters.pack(factors))
    print(f"Trained on {len(families):,} families. Wrote adapter {adapters.remember(data)} to {options.out}.")


if __name__ == "__main__":
    main()
