"""Labelling in a notebook, with a click or a key for each pair."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from markupsafe import Markup

from dedupe_lab.core.errors import DedupeLabError, needs_extra
from dedupe_lab.core.tables import Table
from dedupe_lab.reports.blocks import SideBySide, side_by_side
from dedupe_lab.review.sheets import Judged, read_verdict

# Nobody reads a pair this fast, so the same button again within it is a double click, or a key held down.
_DOUBLE_CLICK_SECONDS = 0.5
# Each button's name, with its key, its text and its style.
_BUTTONS = {
    "Same": ("s", "Same", "success"),
    "Different": ("d", "Different", "danger"),
    "Confirm": ("c", "Confirm the judge", "info"),
    "Skip": ("k", "Skip", ""),
    "Back": ("u", "Undo", ""),
    "Save": ("r", "Try again", "warning"),
}
_FAILED = Markup('<b role="alert" style="color:#d32f2f">Not saved: {}</b>')


class Labeller:
    """Shows a sheet's pairs one at a time. `save` takes each verdict as it is given, and says where it went."""

    def __init__(self, sheet: Table, save: Callable[[Sequence[Judged]], str]) -> None:
        with needs_extra("lab", "the labelling buttons"):
            import ipywidgets
        self._sheet, self._save = sheet, save
        self._verdicts: list[bool | None] = []
        self._last_press, self._failed = ("", 0.0), ""
        self._pair, self.status = ipywidgets.HTML(), ipywidgets.HTML()
        self.buttons = {
            name: ipywidgets.Button(description=f"{text} ({key})", button_style=style, layout={"width": "auto"})
            for name, (key, text, style) in _BUTTONS.items()
        }
        for name, button in self.buttons.items():
            button.on_click(lambda _, name=name: self._press(name))
        # JupyterLab keeps keys for its own commands, except in a text box.
        self.keys = ipywidgets.Text(placeholder="Click here to use the keys")
        self.keys.observe(self._typed, "value")
        controls = ipywidgets.HBox([*self.buttons.values(), self.keys], layout={"flex_flow": "row wrap"})
        self._box = ipywidgets.VBox([controls, self.status, self._pair])
        self._show("Each verdict is saved as you give it." if sheet else "There is nothing to label.")

    def _typed(self, change: Any) -> None:
        if typed := change["new"][-1:].lower():
            self.keys.value = ""
            if name := next((name for name, (key, _, _) in _BUTTONS.items() if key == typed), None):
                self._press(name)

    def _press(self, name: str) -> None:
        last, at = self._last_press
        if name != last or time.monotonic() - at >= _DOUBLE_CLICK_SECONDS:
            self._act(self._failed if name == "Save" else name)
        # Timed from the end, since a second click waits in line while the first is saved.
        self._last_press = name, time.monotonic()
        # A click takes the focus away, and then "d d" would be JupyterLab's command to delete the cell.
        self.keys.focus()

    def _act(self, name: str) -> None:
        place = len(self._verdicts) - (name == "Back")
        if not (name and 0 <= place < len(self._sheet)):
            return
        row = self._sheet[place]
        same = {"Same": True, "Different": False, "Confirm": read_verdict(row.get("proposed"))}.get(name)
        if name == "Confirm" and same is None:
            return
        has_to_save = same is not None or (name == "Back" and self._verdicts[place] is not None)
        try:
            said = self._save([(f"pair {place + 1}", row, same)]) if has_to_save else ""
        except Exception as error:
            # An error in a button's handler would show only in JupyterLab's log.
            self._failed = name
            self._show(_FAILED.format(error if isinstance(error, DedupeLabError | OSError) else repr(error)))
            return
        self._verdicts[place:], self._failed = [] if name == "Back" else [same], ""
        done = {"Back": "Withdrew pair", "Skip": "Skipped pair"}.get(
            name, f"Saved {'same' if same else 'different'} for pair"
        )
        self._show(f"{done} {place + 1}. {said}")

    def _show(self, status: str) -> None:
        place = len(self._verdicts)
        row = self._sheet[place] if place < len(self._sheet) else {}
        self.status.value = str(Markup('<span class="tex2jax_ignore mathjax_ignore">{}</span>').format(status))
        self.buttons["Save"].layout.display = None if self._failed else "none"
        self.buttons["Confirm"].layout.display = None if "proposed" in self._sheet.columns else "none"
        if not row:
            self._pair.value = "<p>That was the last pair. Run the cells again for more.</p>" * bool(self._sheet)
            return
        caption = f"Pair {place + 1} of {len(self._sheet)}: are these the same thing?"
        caption += f" The judge proposes {row['proposed']} ({row['proposed_because']})." if row.get("proposed") else ""
        pair = SideBySide(caption, (row["a"], row["b"]), (row["text_a"], row["text_b"]))
        self._pair.value = str(side_by_side([pair]).html)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self._box._repr_mimebundle_(**options)
