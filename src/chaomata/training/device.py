"""What `device="cuda"` covers and needs."""

from collections.abc import Callable, Sequence
from typing import Any

from chaomata import limits
from chaomata.backends.cpu import launch as cpu
from chaomata.backends.cpu.launch import Member
from chaomata.errors import ChaomataError, SettingError
from chaomata.tasks.task import Task
from chaomata.training.comparison import require_agreement
from chaomata.training.initial import fit_settings
from chaomata.training.settings import Settings

# The only value of each that the kernel has. It covers every value of the other settings.
REQUIRED: dict[str, Any] = {
    "cell": "tanh",
    "layers": 1,
    "learn_start": False,
    "readout_hidden": 0,
    "batch_size": 1,
    "supervision": "last",
    "loss": "squared",
    "optimizer": "sgd",
    "momentum": 0,
    "weight_decay": 0,
    "clip": 0,
    "hidden_noise": 0,
    "start_noise": 0,
    "sensitivity_rate": 0,
    "window": 0,
}


def _check_covered(settings: Settings, task: Task) -> None:
    if task.listed:
        raise SettingError(
            f"device='cuda' trains on machines, and {task.name} is a data set. Use device='cpu'."
        )
    uncovered = [
        f"{name}={getattr(settings, name)!r} (only {value!r})"
        for name, value in REQUIRED.items()
        if getattr(settings, name) != value
    ]
    # Unset, the size follows the task or a given matrix.
    if (
        size := settings.hidden_size or fit_settings(settings, task, None).hidden_size or 0
    ) > limits.GPU_HIDDEN_SIZE:
        uncovered.append(f"hidden_size={size} (at most {limits.GPU_HIDDEN_SIZE})")
    if uncovered:
        raise SettingError(
            f"device='cuda' does not cover {', '.join(uncovered)}. "
            "Start from recipe='paper', which it covers, or use device='cpu'."
        )


def _is_real() -> bool:
    from chaomata.backends.gpu.batch import interpreted

    return not interpreted()


def _check_gpu() -> None:
    try:
        import torch

        is_real = _is_real()
    except ImportError as error:
        raise ChaomataError(
            f"device='cuda' needs PyTorch and Triton ({error}). Install them: pip install 'chaomata[gpu]'"
        ) from error
    if is_real and not (torch.version.cuda and torch.cuda.is_available()):
        cause = "finds none" if torch.version.cuda else "was built without CUDA"
        raise ChaomataError(
            f"device='cuda' needs an NVIDIA GPU, and PyTorch {torch.__version__} {cause}. Use device='cpu'."
        )


def check_device(settings: Settings, task: Task) -> None:
    """Raise if `settings.device` does not cover this training, or else if it is missing."""
    if settings.device == "cuda":
        _check_covered(settings, task)
        _check_gpu()


def launcher(device: str, members: Sequence[Member]) -> Callable[..., list[int]]:
    """The back end's `launch`. The first use of each kernel on a real GPU is preceded by its comparison."""
    if device == "cpu":
        return cpu.launch
    from chaomata.backends.gpu import batch, launch

    if _is_real():
        for units in {batch.capacity(member.shape.structure.units) for member in members}:
            require_agreement(units)
    return launch.launch
