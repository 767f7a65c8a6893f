"""Running the comparisons, or reading them from a record where there is no PyTorch."""

import importlib.util
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike
from tqdm import tqdm

from opslab._files import shipped
from opslab.course.experiment import images
from opslab.course.experiment.design import NETWORKS, PRESETS, Preset, Variant
from opslab.course.experiment.record import Record
from opslab.course.experiment.results import Results, Run

HAS_TORCH = importlib.util.find_spec("torch") is not None


class Study:
    """A series of comparisons in one setting, which keeps every run that it finishes.

    Parameters
    ----------
    preset : str or Preset
        "digits" or "clothes" train the deep network for 50 epochs, and "digits_short" or
        "clothes_short" for 5. "quick" and "thorough" train the shallow one on clothes.
    live : bool, optional
        Train now, or read the shipped record of a named preset, which may hold more seeds. By
        default it trains if PyTorch is installed.
    train, test : (images, labels), optional
        Your own data. Images are (count, rows, columns), with any channels before the rows or
        after the columns, and are standardised by the training set's mean and deviation. Labels
        are numbers or strings. A named preset takes all the images; a `Preset` says how many.
    network : callable, optional
        ``network(variant)`` builds your own ``torch.nn.Module``, from (batch, channels, rows,
        columns) to a score for each class. The shipped networks resize images to 28x28.
    path : str or Path, optional
        A JSON file, saved after every run. The runs that it already holds can be reused.

    Examples
    --------
    >>> results = Study("digits", live=False).compare(["baseline", "fixed regions"])
    >>> results.errors("baseline").shape
    (6,)
    """

    def __init__(
        self,
        preset: str | Preset = "quick",
        live: bool = HAS_TORCH,
        *,
        train: tuple[ArrayLike, ArrayLike] | None = None,
        test: tuple[ArrayLike, ArrayLike] | None = None,
        network: Callable[[Variant], Any] | None = None,
        path: str | Path | None = None,
    ) -> None:
        if not isinstance(preset, Preset) and preset not in PRESETS:
            raise ValueError(f"preset is {preset!r}; use a Preset, or one of {list(PRESETS)}")
        self.live, self._network = live, network
        self._path = None if path is None else Path(path).expanduser().resolve()
        data = None if train is None and test is None else images.own_data(train, test)
        if live:
            self._data, setting = _setting(preset, data, network)
            self._record = Record(setting)
        elif data or network or isinstance(preset, Preset):
            raise ValueError(
                f"only the presets {list(PRESETS)} are recorded; "
                f"training your own needs {'live=True' if HAS_TORCH else 'PyTorch'}"
            )
        else:
            self._record = Record.read(shipped("notebooks") / "data" / f"experiment_{preset}.json")
        if self._path:
            self.save(self._path)  # a bad path fails now, and not after the first run
            self._record = replace(Record.read(self._path), preset=self.preset)

    @classmethod
    def load(cls, path: str | Path) -> "Study":
        """Open a saved study, to read. This needs no PyTorch.

        To train on, make a live one: ``Study(Study.load(path).preset, path=path)``.
        """
        study = cls(live=False)
        study._record = Record.read(Path(path).expanduser())
        return study

    @property
    def preset(self) -> Preset:
        """The size and setting."""
        return self._record.preset

    @property
    def results(self) -> Results:
        """Every run so far. A name's previous attempts are "name (earlier 1)" and so on."""
        runs = {name: self._record.latest(name) for name in self._record.attempts}
        for name, attempts in self._record.attempts.items():
            runs |= {f"{name} (earlier {n})": old for n, old in enumerate(attempts[:-1], 1)}
        return self._described(runs, "Recorded")

    def compare(
        self,
        variants: Mapping[str, Variant | None] | Iterable[str],
        reuse: bool | Collection[str] = False,
    ) -> Results:
        """Train each variant once per seed. The first is the baseline.

        A variant is trained afresh each time, since its code may have changed.

        Parameters
        ----------
        variants : dict or list
            Variants by name. A name alone stands for the runs already made under it.
        reuse : bool or list of str, optional
            Keep the runs already made under these names (True: under all), whatever code made
            them, and train only the missing seeds. That is how to carry on after an interrupt.
        """
        variants = dict(variants) if isinstance(variants, Mapping) else dict.fromkeys(variants)
        if isinstance(reuse, bool):
            reuse = list(variants) if reuse else []
        reuse = [reuse] if isinstance(reuse, str) else reuse
        if not variants or not all(isinstance(name, str) for name in variants):
            raise ValueError("compare needs one variant or more, each named by a string")
        for name, variant in variants.items():
            if not isinstance(variant, Variant | None):
                raise TypeError(f"{name!r} must be a Variant(activation=..., pooling=...)")
        if strays := [name for name in reuse if name not in variants]:
            raise ValueError(f"reuse has {strays[0]!r}, which is not among {list(variants)}")

        known, runs, jobs = self.results.runs, {}, []
        for name, variant in variants.items():
            if self.live and variant is not None:
                runs[name] = known.get(name, [])[: self.preset.seeds] if name in reuse else []
                jobs += [(name, variant)] * (self.preset.seeds - len(runs[name]))
            elif name in known:
                runs[name] = known[name]
            else:
                needs = "a Variant and a live Study" if HAS_TORCH else "PyTorch"
                raise ValueError(
                    f"{name!r} is not among the recorded runs, {list(known)}; "
                    f"training it needs {needs}"
                )
        reused = [name for name in runs if runs[name]]
        if not jobs:
            return self._described(runs, "Recorded")
        self._train(jobs, runs)
        return self._described(runs, "Trained here" + f", reusing {reused}" * bool(reused))

    def _train(self, jobs: list[tuple[str, Variant]], runs: dict[str, list[Run]]) -> None:
        from opslab.course.experiment.training import train

        for name, variant in tqdm(jobs, unit="run", file=sys.stdout, ncols=80, leave=False):
            seed = len(runs[name])
            runs[name].append(train(variant, seed, self.preset, self._data, self._network))
            self._record.add(name, runs[name])
            if self._path:
                self.save(self._path)

    def save(self, path: str | Path) -> None:
        """Add every run so far to a JSON file. One that holds anything else is refused."""
        self._record.write(Path(path).expanduser())

    def _described(self, runs: dict[str, list[Run]], how: str) -> Results:
        machines = dict.fromkeys(run.machine for seeds in runs.values() for run in seeds)
        size = self.preset
        return Results(
            runs,
            f"{how} ({'; '.join(machines)}): {size.data}, {size.network} network, "
            f"{size.train_images} images, {size.epochs} epochs, {size.test_images} test images. "
            "± is a 95% interval over seeds.",
        )

    def __repr__(self) -> str:
        if self.live:
            return f"Training here, with {self.preset}."
        advice = "\nTo train them yourself, run `%pip install torch`, restart and run all."
        return f"Showing recorded results for {self.preset}.{'' if HAS_TORCH else advice}"


def _setting(
    preset: str | Preset, data: images.Data | None, network: Callable[[Variant], Any] | None
) -> tuple[images.Data, Preset]:
    """Find the data, and a preset that names it and the network."""
    setting = PRESETS[preset] if isinstance(preset, str) else preset
    if data is None:
        if setting.data not in images.FILES:
            raise ValueError(f"data is {setting.data!r}; use {list(images.FILES)}, or give train=")
        data = images.shipped_data(setting.data)
    elif isinstance(preset, str):
        setting = replace(setting, train_images=len(data.train[1]), test_images=len(data.test[1]))
    for name, (_, labels) in ("train_images", data.train), ("test_images", data.test):
        if (count := getattr(setting, name)) > len(labels):
            raise ValueError(f"{name} is {count}, but there are only {len(labels)}")

    if network is None:
        if setting.network not in NETWORKS:
            raise ValueError(f"network is {setting.network!r}; use {list(NETWORKS)}, or network=")
    elif hasattr(network, "training") or not callable(network):
        raise TypeError("network must build a new module for each run: lambda variant: Net(...)")
    else:
        setting = replace(setting, network=f"own {getattr(network, '__name__', 'unnamed')}")
    return data, replace(setting, data=data.name)
