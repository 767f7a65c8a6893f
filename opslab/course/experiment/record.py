"""Every finished run of a study, and the file that keeps them. Nothing here forgets a run."""

import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from opslab.course.experiment.design import Preset
from opslab.course.experiment.results import Run


@dataclass
class Record:
    """For each name, the attempts made under it, oldest first. An attempt has a run per seed."""

    preset: Preset
    attempts: dict[str, list[list[Run]]] = field(default_factory=dict)

    def latest(self, name: str) -> list[Run]:
        return self.attempts[name][-1] if name in self.attempts else []

    def add(self, name: str, runs: list[Run]) -> None:
        """Make `runs` the latest attempt. One that repeats or continues another is kept once."""
        known = self.attempts.get(name, [])
        runs = next((other for other in reversed(known) if other[: len(runs)] == runs), list(runs))
        self.attempts[name] = [*(other for other in known if other != runs[: len(other)]), runs]

    def merged_into(self, path: Path) -> "Record":
        """Give what the file holds, if it exists, with these attempts added."""
        merged = Record.read(path) if path.exists() and path.stat().st_size else Record(self.preset)
        for name, ours in asdict(self.preset).items():
            if name != "seeds" and ours != (theirs := getattr(merged.preset, name)):
                raise ValueError(
                    f"{path} holds another study, whose {name} is {theirs!r}, not {ours!r}; "
                    "choose a new file"
                )
        merged.preset = replace(self.preset, seeds=max(self.preset.seeds, merged.preset.seeds))
        for name, attempts in self.attempts.items():
            for runs in attempts:
                merged.add(name, runs)
        return merged

    @staticmethod
    def read(path: Path) -> "Record":
        try:
            stored = json.loads(path.read_bytes())
            record = Record(Preset(**stored["preset"]))
            common = {"machine": stored.get("machine")}  # 0.1.0 wrote it once for all runs
            for name, latest in stored["runs"].items():
                attempts = [*stored.get("earlier", {}).get(name, []), latest]
                record.attempts[name] = [[Run(**common | run) for run in runs] for runs in attempts]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is not a saved study: {error!r}") from None
        return record

    def write(self, path: Path) -> None:
        """Add to the file in one step, so that an interrupt or a full disk leaves it as it was."""
        path = path.resolve()
        merged = self.merged_into(path)
        stored = {
            "preset": merged.preset,
            "runs": {name: merged.latest(name) for name in merged.attempts},
            "earlier": {name: every[:-1] for name, every in merged.attempts.items() if every[1:]},
        }
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            draft.write_text(json.dumps(stored, default=asdict) + "\n", encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
