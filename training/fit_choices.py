"""Fits kinds/test_case/choices.npz, and prints how well it tells held-out choices from example data."""

import argparse
from collections import Counter
from collections.abc import Iterator

import numpy as np
from scenarios import HELD_OUT_SUITES, common_words, read_suites, read_values
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from dedupe_lab.core.settings import DEFAULT_MODEL, load_settings
from dedupe_lab.embedding.embedder import open_embedder
from dedupe_lab.kinds.test_case import scenario_fields
from dedupe_lab.kinds.test_case.behaviour import read_behaviour
from dedupe_lab.kinds.test_case.choices import CHOICES_FILE, Slot, may_be_choice, slots_of
from dedupe_lab.kinds.test_case.pairing import pair_steps
from dedupe_lab.kinds.test_case.renaming import read_renaming

REGULARIZATION = 2
# The words beside a value are few and repeat, so they are easily overfitted.
BESIDE_SCALE = 0.5


def examples() -> Iterator[tuple[Slot, bool, bool]]:
    """Each slot, whether it holds a choice, and whether it is held out. What second authors renamed is example data."""
    for number, (is_choice, before, values, after) in enumerate(read_values()):
        yield from ((Slot.of(before, value, after), is_choice, number % 5 == 0) for value in values)
    for name, suite in read_suites().items():
        behaviours = [(one, read_behaviour(scenario_fields(one.scenario))) for one in suite]
        standing = {one.origin: behaviour for one, behaviour in behaviours if one.sort == "standing"}
        pairings = (
            pair_steps(behaviour, standing[one.origin]) for one, behaviour in behaviours if one.sort == "values"
        )
        for pairing in filter(None, pairings):
            for change in filter(may_be_choice, read_renaming(pairing, of_outlines=False).changes):
                yield from ((slot, False, name in HELD_OUT_SUITES) for slot in slots_of(change))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    slots, is_choice, held_out = zip(*examples(), strict=True)
    counts = Counter(word for slot in slots for word in slot.words)
    words = sorted({*common_words(), *(word for word, count in counts.items() if count > 1)})
    # A weight is linear in the base model's vector, so a word that no example has still gets a fitting one.
    vectors = open_embedder(DEFAULT_MODEL, load_settings()).embed(words).vectors
    vectors -= vectors.mean(axis=0)
    vector_of, size = dict(zip(words, vectors, strict=True)), vectors.shape[1]

    def mean(some: list[str]) -> np.ndarray:
        return sum((vector_of[word] for word in some if word in vector_of), np.zeros(size)) / max(1, len(some))

    rows = np.array([[*mean(slot.words), *mean(slot.beside) * BESIDE_SCALE, *slot.spelling] for slot in slots])
    labels, tested = np.array(is_choice), np.array(held_out)
    model = LogisticRegression(C=REGULARIZATION, fit_intercept=False, max_iter=1000)
    odds = model.fit(rows[~tested], labels[~tested]).decision_function(rows[tested])
    print(f"{labels.sum():,} of {len(labels):,} are choices; held-out AUC {roc_auc_score(labels[tested], odds):.2f}")
    inside, beside, spelling = np.split(model.fit(rows, labels).coef_[0], [size, 2 * size])
    np.savez_compressed(
        CHOICES_FILE,
        words=np.frombuffer(" ".join(words).encode(), dtype=np.uint8),
        inside=(vectors @ inside).astype(np.float16),
        beside=(vectors @ beside * BESIDE_SCALE).astype(np.float16),
        spelling=spelling,
    )


if __name__ == "__main__":
    main()
