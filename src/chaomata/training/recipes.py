"""Named, frozen sets of settings."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from chaomata.errors import SettingError, suggestion
from chaomata.training.settings import SETTINGS, Settings
from chaomata.validation import choice

DEFAULT_RECIPE = "robust"

_ONE_RATE: dict[str, Any] = dict.fromkeys(name for name in SETTINGS if name.endswith("_learning_rate"))

_BOUNDED = Settings(
    hidden_size=None,
    hidden_bias=True,
    input_range=5.0,
    readout_range=0.1,
    feedback_scale=1.5,
    trials=1_280_000,
    batch_size=32,
    sampling="balanced",
    explore=True,
    lengths=(2, 3, 4, 6, 8, 12, 16, 24, 40),
    curriculum="accuracy",
    mix_lengths=True,
    pass_trials=512,
    pass_accuracy=0.98,
    patience=100_000,
    hidden_noise=0.2,
    supervision="every",
    loss="cross_entropy",
    optimizer="adamw",
    learning_rate=0.001,
    input_learning_rate=0.01,
    feedback_learning_rate=0.0007,
    readout_learning_rate=0.0005,
    readout_bias_learning_rate=None,
    learning_rate_decay=1.0,
    clip=1.0,
    correct="largest",
    test_length=1000,
    score_needs_last_length=False,
    check_trials=1000,
    stop_when_solved=True,
    record_every=512,
)

RECIPES: Mapping[str, Settings] = MappingProxyType(
    {
        "paper": Settings(),
        "bounded": _BOUNDED,
        "robust": replace(
            _BOUNDED,
            input_range=2.0,
            feedback_scale=0.7,
            trials=2_560_000,
            batch_size=64,
            lengths=(4,),
            patience=1024,
            pass_trials=2048,
            pass_accuracy=0.93,
            window=None,
            hidden_noise=0.1,
            saturation=0.3,
            optimizer="muon",
            muon_momentum=0.9,
            weight_decay=0.03,
            learning_rate=0.003,
            input_learning_rate=0.02,
            feedback_learning_rate=0.005,
            readout_learning_rate=0.003,
            learning_rate_decay=0.0,
            round_rate=4.0,
            verification="prove",
        ),
    }
)


def resolve(recipe: str | Settings = DEFAULT_RECIPE, **overrides: Any) -> Settings:
    """The recipe's settings with the overrides applied and checked."""
    base = recipe if isinstance(recipe, Settings) else RECIPES[choice("recipe", recipe, list(RECIPES))]
    for name in overrides:
        if name not in SETTINGS:
            raise SettingError(f"There is no setting {name!r}.{suggestion(name, SETTINGS)}")
    implied = dict(_ONE_RATE) if "learning_rate" in overrides else {}
    if overrides.get("feedback_matrix") is not None:
        implied |= {"feedback_init": "matrix", "feedback_scale": 1.0, "hidden_size": None}
    if overrides.get("target_lyapunov") is not None and "feedback_scale" in overrides:
        raise SettingError("target_lyapunov decides feedback_scale, so give only one of them.")
    if overrides.get("loss") == "cross_entropy":
        implied["correct"] = "largest"  # The sign of a logit means nothing.
    return replace(base, **implied | overrides) if overrides else base


def automatic_width(transitions: int) -> int:
    """The hidden size for a task with this many transitions, when `hidden_size` is unset."""
    return 64 if transitions <= 12 else 128 if transitions <= 200 else 256
