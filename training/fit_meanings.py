"""Trains the step encoder, kinds/test_case/meanings.npz, and prints how well it tells held-out steps apart."""

import argparse
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from scenarios import DUPLICATES, HELD_OUT_SUITES, Labelled, common_words, read_step_families, read_suites
from sklearn.metrics import average_precision_score
from torch import nn
from torch.nn import functional

from dedupe_lab.core.settings import DEFAULT_MODEL, load_settings
from dedupe_lab.embedding.embedder import open_embedder
from dedupe_lab.kinds.test_case import meanings
from dedupe_lab.kinds.test_case.meanings import DIMENSIONS, terms
from dedupe_lab.kinds.test_case.steps import DETAIL_WEIGHT, read_step, words_of

COMMON_WORDS = 12_000
STEPS, FAMILIES_A_STEP, RATE, DROPPED = 1500, 24, 3e-3, 0.1
# A text as its terms with their weights, and a family as texts with the meaning of each.
Bag = tuple[tuple[str, float], ...]
Family = list[tuple[Bag, object]]


def bag(steps: Sequence[dict[str, str]], title: str = "") -> Bag:
    read = [read_step(**step) for step in steps]
    phrases = [(term, 1.0) for term in (*terms(title), *(term for step in read for term in step.phrase_terms))]
    return (*phrases, *((term, DETAIL_WEIGHT) for step in read for term in step.detail_terms))


def step_family(lines: list[list[str]]) -> Family:
    return [
        (bag([{"keyword": "Given", "text": text, "phase": "setup", "argument": ""}]), meaning)
        for meaning, wordings in enumerate(lines)
        for text in wordings
    ]


def feature_families(feature: list[Labelled]) -> Iterator[Family]:
    """A feature teaches by its titles, by its whole scenarios, and by its steps that were reworded one by one."""
    yield [(bag([], one.scenario.name), one.group) for one in feature]
    yield [(bag(one.scenario.steps), one.group) for one in feature]
    standing = {one.origin: one.scenario.steps for one in feature if one.sort == "standing"}
    meaning_of = {bag([step]): read_step(**step).template for steps in standing.values() for step in steps}
    for one in feature:
        if one.sort == "reworded" and len(one.scenario.steps) == len(standing[one.origin]):
            for ours, theirs in zip(one.scenario.steps, standing[one.origin], strict=True):
                meaning_of.setdefault(bag([ours]), read_step(**theirs).template)
    yield list(meaning_of.items())


def suite_families(suite: list[Labelled]) -> list[Family]:
    features = defaultdict(list)
    for one in suite:
        features[one.origin.rpartition(" ")[0]].append(one)
    taught = (feature for feature in features.values() if any(one.sort in DUPLICATES for one in feature))
    return [family for feature in taught for family in feature_families(feature)]


def vocabulary(texts: Sequence[str]) -> dict[str, str]:
    """Each term with a word that spells it: the base model's commonest words, and those of the training data."""
    counts = Counter(word for text in texts for word in words_of(text) if word.isascii() and word.isalpha())
    words = [*(word for word, count in counts.most_common() if count > 1), *common_words()[:COMMON_WORDS]]
    spelt: dict[str, str] = {meanings.UNKNOWN_WORD: "thing", meanings.NUMBER: "7"}
    for word in words:
        if len(found := terms(word)) == 1:
            spelt.setdefault(found[0], word)
    return spelt


class Encoder(nn.Module):
    """What one word teaches reaches its neighbours through the shared layers, so unseen words gain too."""

    def __init__(self, names: list[str], plain: np.ndarray) -> None:
        super().__init__()
        self.place = {name: at for at, name in enumerate(names)}
        centred = plain - plain.mean(axis=0)
        self.plain = functional.normalize(torch.tensor(centred))
        self.projection = nn.Linear(plain.shape[1], DIMENSIONS, bias=False)
        self.projection.weight.data = torch.tensor(np.linalg.svd(centred, full_matrices=False)[2][:DIMENSIONS])
        self.shared = nn.Sequential(nn.Linear(plain.shape[1], 256), nn.GELU(), nn.Linear(256, DIMENSIONS + 1))
        nn.init.zeros_(self.shared[2].weight)
        self.own = nn.Embedding(len(names), DIMENSIONS + 1, sparse=True)
        nn.init.zeros_(self.own.weight)

    def words(self, places: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        plain = self.plain[places]
        change = self.shared(plain) + functional.dropout(self.own(places), 0.3, self.training)
        return functional.normalize(self.projection(plain) + change[:, 1:]), 2 * torch.sigmoid(4 * change[:, 0])

    def forward(self, bags: Sequence[Bag]) -> torch.Tensor:
        used = {term: at for at, term in enumerate(dict.fromkeys(term for one in bags for term, _ in one))}
        directions, weights = self.words(
            torch.tensor([self.place.get(t, self.place[meanings.stand_in(t)]) for t in used])
        )
        fixed = np.array([meanings.own_direction(term) for term in used])
        known = torch.tensor([term in self.place for term in used])[:, None]
        counts = np.zeros((len(bags), len(used)), dtype=np.float32)
        for row, one in enumerate(bags):
            for term, weight in one:
                counts[row, used[term]] += weight
        kept = functional.dropout(torch.tensor(counts), DROPPED, self.training)
        return functional.normalize(kept @ (torch.where(known, directions, torch.tensor(fixed)) * weights[:, None]))


def loss(encoder: Encoder, families: Sequence[Family]) -> torch.Tensor:
    """Multi-similarity loss. Another family may hold the same meaning, so its texts repel only weakly."""
    cosines = (vectors := encoder([one for family in families for one, _ in family])) @ vectors.T
    numbers: dict[object, int] = {}
    labels = [(at, numbers.setdefault((at, label), len(numbers))) for at, f in enumerate(families) for _, label in f]
    kin, same = (column[:, None] == column for column in torch.tensor(labels).T)
    near = torch.exp(-4 * (cosines - 0.8)) * (same & ~torch.eye(len(labels), dtype=torch.bool))
    far = torch.exp(12 * (cosines - 0.7)) * ~same * torch.where(kin, 1.0, 0.1)
    return (torch.log1p(near.sum(1)) / 4 + torch.log1p(far.sum(1)) / 12).mean()


@torch.no_grad()
def precision(encoder: Encoder, families: Sequence[Family]) -> float:
    """Average precision over the pairs within each family."""
    encoder.eval()
    same, cosines = [], []
    for family in families:
        vectors, (rows, columns) = encoder([one for one, _ in family]), np.triu_indices(len(family), 1)
        cosines += (vectors @ vectors.T)[rows, columns].tolist()
        same += [family[row][1] == family[column][1] for row, column in zip(rows, columns, strict=True)]
    return float(average_precision_score(same, cosines))


def train(encoder: Encoder, families: Sequence[Family]) -> None:
    shared = [weights for name, weights in encoder.named_parameters() if not name.startswith("own")]
    optimizers = torch.optim.AdamW(shared, RATE / 3), torch.optim.SparseAdam(encoder.own.parameters(), RATE)
    schedules = [torch.optim.lr_scheduler.LinearLR(one, 1, 0.05, STEPS) for one in optimizers]
    encoder.train()
    for _ in range(STEPS):
        encoder.zero_grad()
        loss(encoder, random.sample(families, FAMILIES_A_STEP)).backward()
        for one in (*optimizers, *schedules):
            one.step()


@torch.no_grad()
def save(encoder: Encoder, path: Path) -> None:
    directions, weights = encoder.eval().words(torch.arange(len(encoder.place)))
    np.savez_compressed(
        path,
        terms=np.frombuffer("\n".join(encoder.place).encode(), dtype=np.uint8),
        directions=(directions * 31 / directions.abs().amax(1, keepdim=True)).round().numpy().astype(np.int8),
        weights=weights.numpy(),
    )


def build(path: Path, left_out: Sequence[str]) -> dict[str, tuple[float, float]]:
    """Gives the precision before and after training, on a tenth of the steps and on the suites that are left out."""
    random.seed(0)
    torch.manual_seed(0)
    suites, lines = read_suites(), read_step_families()
    steps = list(map(step_family, lines))
    held_out = [family for name in left_out for family in suite_families(suites.pop(name))]
    tests = {"steps": steps[::10], "titles": held_out[::3], "scenarios": held_out[1::3], "reworded": held_out[2::3]}
    taught = [family for at, family in enumerate(steps) if at % 10]
    taught += [family for suite in suites.values() for family in suite_families(suite)]
    scenarios = [one.scenario for suite in suites.values() for one in suite]
    texts = [text for family in lines for wordings in family for text in wordings]
    spelt = vocabulary([*texts, *(f"{one.name} {' '.join(s['text'] for s in one.steps)}" for one in scenarios)])
    encoder = Encoder(list(spelt), open_embedder(DEFAULT_MODEL, load_settings()).embed(list(spelt.values())).vectors)
    before = {name: precision(encoder, families) for name, families in tests.items()}
    train(encoder, taught)
    save(encoder, path)
    return {name: (before[name], precision(encoder, families)) for name, families in tests.items()}


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    for name, (before, after) in build(meanings.MEANINGS_FILE, HELD_OUT_SUITES).items():
        print(f"{name}: {before:.2f} before, {after:.2f} after")


if __name__ == "__main__":
    main()
