"""The training loop, for the shipped adapter and for users' own."""

from collections.abc import Callable, Iterator
from itertools import islice

import torch

from dedupe_lab.core.progress import progress
from dedupe_lab.embedding.adapters import Factors
from dedupe_lab.matching.tuned import stretch
from dedupe_lab.text.passages import likeness
from dedupe_lab.text.wording import read_wording
from dedupe_lab.training.lessons import Lesson
from dedupe_lab.training.network import Network, Tensor

# One issue's reports are pushed over this score, and all others under it.
_BOUNDARY = 0.78
# The closest rivals count for far more than the rest. The most distant rewordings must not, as some are out of reach.
_RIVAL_SHARPNESS, _REWORDING_SHARPNESS = 20, 5
_ANCHOR_WEIGHT = 3
_WARM_UP = 0.06


def fit(
    lessons: Iterator[Lesson],
    start: Factors | int,
    steps: int,
    rate: float,
    seed: int = 0,
    device: str = "cpu",
    on_step: Callable[[int, int], None] | None = None,
) -> Factors:
    """`start` is an adapter to go on from, or the rank of a new one. `on_step` hears the steps done and left."""
    torch.manual_seed(seed)
    network = Network(start, device)
    optimizer = torch.optim.AdamW(network.parameters(), lr=rate, weight_decay=0)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (_WARM_UP * steps + 1), (steps - step) / ((1 - _WARM_UP) * steps))
    )
    with progress("Training", "steps") as advance:
        for done, lesson in enumerate(islice(lessons, steps), 1):
            optimizer.zero_grad()
            _loss(network.vectors([*lesson.texts, *lesson.anchors]), lesson).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            for listener in filter(None, (advance, on_step)):
                listener(1, steps - done)
    return network.factors()


def _loss(vectors: Tensor, lesson: Lesson) -> Tensor:
    """The multi-similarity loss (Wang and others, 2019), and the anchors' cosine distance from where they were."""
    ours, anchors = vectors[: len(lesson.texts)], vectors[len(lesson.texts) :]
    # The loss is on the score that decides, in which near copies must be closer than free rewordings.
    wordings = [read_wording(text) for text in lesson.texts]
    stretches = ours.new_tensor([[stretch(likeness(one, other)) for other in wordings] for one in wordings])
    margins = 1 - (1 - ours @ ours.T) * stretches - _BOUNDARY
    same, different = (torch.tensor(mask, device=ours.device) for mask in (lesson.same, lesson.different))
    rewordings = _worst(-_REWORDING_SHARPNESS * margins, same.fill_diagonal_(False))
    loss = (2 * rewordings + _worst(_RIVAL_SHARPNESS * margins, different)).mean()
    if lesson.anchors:
        loss = loss + _ANCHOR_WEIGHT * (1 - (anchors * anchors.new_tensor(lesson.anchor_vectors)).sum(dim=1)).mean()
    return loss


def _worst(errors: Tensor, counts: Tensor) -> Tensor:
    """For each text, a smooth maximum of zero and its errors."""
    return torch.nn.functional.softplus(errors.masked_fill(~counts, -1e4).logsumexp(dim=1))
