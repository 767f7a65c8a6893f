"""Running the comparisons, or reading them from a record where there is no PyTorch."""

import importlib.util
import json
import platform
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from opslab._files import shipped
from opslab.course.experiment.design import PRESETS, Preset, Variant
from opslab.course.experiment.results import Results, Run

HAS_TORCH = importlib.util.find_spec("torch") is not None


class Study:
    """A series of comparisons at one size.

    Parameters
    ----------
    preset : str or Preset
        "quick", "thorough", or a size of your own.
    live : bool, optional
        Train now, or read the shipped record of a named preset. By default it trains if PyTorch
        is installed.

    Examples
    --------
    >>> results = Study("quick", live=False).compare({"ReLU": Variant()})
    >>> results.errors("ReLU").shape
    (4,)
    """

    def __init__(self, preset: str | Preset = "quick", live: bool = HAS_TORCH) -> None:
        if preset not in PRESETS and not (live and isinstance(preset, Preset)):
            raise ValueError(
                f"preset is {preset!r}; use one of {list(PRESETS)}, or with PyTorch a Preset"
            )
        self.preset = PRESETS[preset] if isinstance(preset, str) else preset
        self.live = live
        self._runs: dict[str, list[Run]] = {}
        self._trained: dict[Variant, list[Run]] = {}
        if live:
            import torch

            threads = torch.get_num_threads()
            self._machine = f"{platform.machine()} CPU, PyTorch {torch.__version__}, {threads=}"
        else:
            path = shipped("notebooks") / "data" / f"experiment_{preset}.json"
            record = json.loads(path.read_text(encoding="utf-8"))
            self.preset, self._machine = Preset(**record["preset"]), record["machine"]
            self._runs = {name: [Run(**r) for r in runs] for name, runs in record["runs"].items()}

    def compare(self, variants: Mapping[str, Variant]) -> Results:
        """Train each variant once per seed, unless that is done. The first is the baseline."""
        if self.live:
            self._train([v for v in dict.fromkeys(variants.values()) if v not in self._trained])
            self._runs |= {name: self._trained[variant] for name, variant in variants.items()}
        if unknown := [name for name in variants if name not in self._runs]:
            raise ValueError(f"{unknown[0]!r} is not in the record; training it needs PyTorch")
        return Results({name: self._runs[name] for name in variants}, self._origin)

    def _train(self, variants: list[Variant]) -> None:
        from opslab.course.experiment.training import train

        total = len(variants) * self.preset.seeds
        with tqdm(total=total, unit="run", file=sys.stdout, ncols=80, leave=False) as bar:
            for variant in variants:
                runs = []
                for seed in range(self.preset.seeds):
                    runs.append(train(variant, self.preset, seed))
                    bar.update()
                self._trained[variant] = runs

    def save(self, path: str | Path) -> None:
        """Write every run so far as JSON, in the form of the shipped records."""
        runs = {name: [asdict(run) for run in runs] for name, runs in self._runs.items()}
        record = {"preset": asdict(self.preset), "machine": self._machine, "runs": runs}
        Path(path).write_text(json.dumps(record) + "\n", encoding="utf-8")

    @property
    def _origin(self) -> str:
        size = self.preset
        return (
            f"{'Trained here' if self.live else 'Recorded'} ({self._machine}): "
            f"{size.train_images} images, {size.epochs} epochs, {size.seeds} seeds, "
            f"{size.test_images} test images. ± is a 95% interval over seeds."
        )

    def __repr__(self) -> str:
        if self.live:
            return f"Training here, with {self.preset}."
        return (
            f"Showing recorded results for {self.preset}.\n"
            "To train them yourself, run `%pip install torch`, restart the kernel and run all."
        )
