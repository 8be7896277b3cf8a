"""Distils the default model into the static one of the fast policy, and trains that on the families here."""

import argparse
from collections.abc import Sequence
from itertools import accumulate, islice
from pathlib import Path

import numpy as np
import torch
from build import lessons
from families import read_families
from model2vec import StaticModel
from tokenizers import Tokenizer
from torch import nn

from dedupe_lab.core.settings import DEFAULT_MODEL
from dedupe_lab.embedding.static import SHIPPED_FOLDER
from dedupe_lab.embedding.transformer import load_model
from dedupe_lab.training.lessons import Lesson

# One issue's reports are pushed over this cosine, and all others under it.
_BOUNDARY = 0.7
_RIVAL_SHARPNESS, _REWORDING_SHARPNESS = 20, 5
_ANCHOR_WEIGHT = 20
_WORD_DROPOUT = 0.05


def read_each_token() -> tuple[Tokenizer, torch.Tensor]:
    """The default model's tokenizer, and its vector for each token on its own."""
    model = load_model("SentenceTransformer", DEFAULT_MODEL, "cpu")
    words, network = model.tokenizer, model[0].auto_model
    ids = torch.tensor([[words.cls_token_id, token, words.sep_token_id] for token in range(words.vocab_size)])
    with torch.no_grad():
        vectors = torch.cat([network(part).last_hidden_state.mean(dim=1) for part in ids.split(512)])
    tokenizer = Tokenizer.from_str(words.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer, vectors - vectors.mean(dim=0)


class Table(nn.Module):
    """A token's row is a function of its distilled vector, so that what is learned reaches words that were not seen."""

    def __init__(self, distilled: torch.Tensor, dimensions: int) -> None:
        super().__init__()
        self.distilled = distilled / distilled.std()
        # The vocabulary is in order of frequency, and common words start with less weight.
        shares = 1 / torch.arange(2, len(distilled) + 2)
        self.rarity = torch.log(1e-4 / (1e-4 + shares / shares.sum()))
        width = distilled.shape[1]
        self.projection = nn.Parameter(torch.linalg.svd(distilled, full_matrices=False).Vh[:dimensions].T.clone())
        self.change = nn.Sequential(
            nn.Linear(width + 1, 512), nn.GELU(), nn.Dropout(0.2), nn.Linear(512, dimensions + 1)
        )
        nn.init.zeros_(self.change[-1].weight)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        distilled, rarity = self.distilled[tokens], self.rarity[tokens, None]
        change = self.change(torch.cat([distilled, rarity], dim=1))
        return (distilled @ self.projection + change[:, 1:]) * torch.exp(rarity + change[:, :1] / 4)


def embed(table: Table, tokenizer: Tokenizer, texts: Sequence[str]) -> torch.Tensor:
    ids = [one.ids for one in tokenizer.encode_batch(list(texts), add_special_tokens=False)]
    tokens, places = torch.tensor([token for one in ids for token in one]).unique(return_inverse=True)
    starts = torch.tensor([0, *accumulate(map(len, ids[:-1]))])
    kept = (torch.rand(len(places)) >= _WORD_DROPOUT * table.training).float()
    sums = nn.functional.embedding_bag(places, table(tokens), starts, mode="sum", per_sample_weights=kept)
    return nn.functional.normalize(sums)


def loss_of(vectors: torch.Tensor, lesson: Lesson) -> torch.Tensor:
    """The multi-similarity loss, and how far the anchors' cosines are from the default model's."""

    def worst(errors: torch.Tensor, counts: np.ndarray) -> torch.Tensor:
        return nn.functional.softplus(errors.masked_fill(~torch.tensor(counts), -1e4).logsumexp(dim=1))

    ours, anchors = vectors[: len(lesson.texts)], vectors[len(lesson.texts) :]
    margins = ours @ ours.T - _BOUNDARY
    rewordings = worst(-_REWORDING_SHARPNESS * margins, lesson.same & ~np.eye(len(ours), dtype=bool))
    drift = anchors @ anchors.T - torch.tensor(lesson.anchor_vectors @ lesson.anchor_vectors.T)
    rivals = worst(_RIVAL_SHARPNESS * margins, lesson.different)
    return (2 * rewordings + rivals).mean() + _ANCHOR_WEIGHT * drift.square().mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=SHIPPED_FOLDER)
    parser.add_argument("--steps", type=int, default=12_000)
    parser.add_argument("--dimensions", type=int, default=128)
    options = parser.parse_args()
    torch.manual_seed(0)
    tokenizer, distilled = read_each_token()
    table = Table(distilled, options.dimensions)
    optimizer = torch.optim.AdamW(table.parameters(), lr=1e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, options.steps)
    families = [family for family in read_families() if not family.is_held_out]
    for lesson in islice(lessons(families, 0), options.steps):
        optimizer.zero_grad()
        loss_of(embed(table, tokenizer, [*lesson.texts, *lesson.anchors]), lesson).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        rows = table.eval()(torch.arange(len(distilled))).numpy()
    # A scale for each row lets one byte a number do.
    scales = np.abs(rows).max(axis=1) / 127
    model = StaticModel(np.rint(rows / scales[:, None]).astype(np.int8), tokenizer, normalize=True, weights=scales)
    model.save_pretrained(options.out)
    for name in ("README.md", "modules.json"):
        (options.out / name).unlink(missing_ok=True)
    print(f"Trained on {len(families):,} families. Wrote {options.out}.")


if __name__ == "__main__":
    main()
