"""The settings that `evaluate --compare` tries, and the choice among them."""

from collections.abc import Mapping, Sequence
from typing import Any

from streamnb.model.settings import DEFAULT_MODE, MODES, Settings

_HALF_LIVES_IN_EXAMPLES = 300.0, 3000.0, 30_000.0
_HALF_LIVES_IN_TIME = "1d", "7d", "30d"
# Other settings must lower the log loss by this share to be worth a change.
_LEAST_GAIN = 0.01
_OF_TEXTBOOK_MODE = "alpha", "text_model"


def rivals(given: Mapping[str, Any], has_times: bool) -> list[Settings]:
    """The other modes and half-lives, with the rest of the settings that were given."""
    half_lives = _HALF_LIVES_IN_TIME if has_times else _HALF_LIVES_IN_EXAMPLES
    modes = (DEFAULT_MODE,) if "tenant" in given else MODES  # Only weighted mode has tenants.
    choices: list[tuple[str, float | str | None]] = [(mode, None) for mode in modes]
    choices += [(DEFAULT_MODE, half_life) for half_life in half_lives]
    own = given.get("mode", DEFAULT_MODE), given.get("half_life")
    common = {name: value for name, value in given.items() if name not in _OF_TEXTBOOK_MODE}
    return [
        Settings.for_new_model(
            **{**(given if mode == "textbook" else common), "mode": mode, "half_life": half_life}
        )
        for mode, half_life in choices
        if (mode, half_life) != own
    ]


def compared(runs: Sequence[tuple[Settings, Mapping[str, Any]]]) -> dict[str, Any]:
    """Each run's main figures, and the options of the best. The first run has the user's own.

    Log loss decides, because accuracy says little about a rare class, and depends on thresholds.
    """
    rarest = runs[0][1]["rarest_class"]
    rows: list[dict[str, Any]] = [
        {"options": _options(settings)}
        | {name: figures[name] for name in ("accuracy", "log_loss", "calibration_error")}
        | {"average_precision": figures["classes"].get(rarest, {}).get("average_precision")}
        for settings, figures in runs
    ]
    best = rows[0]
    for row in rows:  # Simpler settings come first, and so win a near tie.
        if (row["log_loss"] or 0) < (1 - _LEAST_GAIN) * (best["log_loss"] or 0):
            best = row
    return {"runs": rows, "best": best["options"]}


def _options(settings: Settings) -> str:
    options = f"--mode {settings.mode}"
    if half_life := settings.half_life:
        options += (
            f" --half-life {half_life if isinstance(half_life, str) else f'{half_life:.15g}'}"
        )
    if settings.text_model != "multinomial":
        options += f" --text-model {settings.text_model}"
    return options if settings.alpha == 1 else f"{options} --alpha {settings.alpha:g}"
