"""One-click labelling in a notebook."""

from collections.abc import Callable, Sequence
from typing import Any

from markupsafe import escape

from dedupe_lab.core.errors import DedupeLabError, needs_extra
from dedupe_lab.core.tables import Table
from dedupe_lab.reports.blocks import SideBySide, side_by_side
from dedupe_lab.review.sheets import Judged


class Labeller:
    """Shows a sheet's pairs one at a time. `save` takes the verdicts, and says where they went."""

    def __init__(self, sheet: Table, save: Callable[[Sequence[Judged]], str]) -> None:
        with needs_extra("lab", "the labelling buttons"):
            import ipywidgets
        self._sheet, self._save = sheet, save
        self._verdicts: list[bool | None] = []
        self._pair, self.status = ipywidgets.HTML(), ipywidgets.HTML()
        actions: dict[str, tuple[str, Callable[[], None]]] = {
            "Same": ("success", lambda: self._judge(True)),
            "Different": ("danger", lambda: self._judge(False)),
            "Skip": ("", lambda: self._judge(None)),
            "Back": ("", self._back),
            "Save": ("primary", self._store),
        }
        self.buttons = {
            name: ipywidgets.Button(description=name, button_style=style) for name, (style, _) in actions.items()
        }
        for name, (_, action) in actions.items():
            self.buttons[name].on_click(lambda _, action=action: action())
        self._box = ipywidgets.VBox([ipywidgets.HBox(list(self.buttons.values())), self.status, self._pair])
        self._show()

    def _judge(self, same: bool | None) -> None:
        if len(self._verdicts) < len(self._sheet):
            self._verdicts.append(same)
            self._show()
            if len(self._verdicts) == len(self._sheet):
                self._store()

    def _back(self) -> None:
        del self._verdicts[-1:]
        self._show()

    def _store(self) -> None:
        judged = [
            (f"pair {at + 1}", self._sheet[at], same) for at, same in enumerate(self._verdicts) if same is not None
        ]
        try:
            self.status.value = str(escape(self._save(judged)))
        except DedupeLabError as error:
            self.status.value = str(escape(f"Not saved: {error}"))

    def _show(self) -> None:
        place = len(self._verdicts)
        self.status.value = (
            "The last click saves; Save does so at any time." if self._sheet else "There is nothing to label."
        )
        rows = self._sheet.rows[place : place + 1]
        caption = f"Pair {place + 1} of {len(self._sheet)}: are these the same thing?"
        pairs = [SideBySide(caption, (row["a"], row["b"]), (row["text_a"], row["text_b"])) for row in rows]
        self._pair.value = str(side_by_side(pairs).html) if pairs else ""

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self._box._repr_mimebundle_(**options)
