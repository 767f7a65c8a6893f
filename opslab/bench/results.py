"""A run's results, and their JSON file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from opslab.bench.cases import Case
from opslab.bench.worker import Measurement


@dataclass
class Row:
    """Every library's outcome on one case."""

    case: Case
    opslab: Measurement
    peers: dict[str, Measurement]

    @property
    def fastest_peer(self) -> str | None:
        """The fastest among the peers whose result was right."""
        times = {name: peer.seconds for name, peer in self.peers.items() if peer.seconds}
        return min(times, key=times.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        """How many times faster opslab is than the fastest peer. `view` moves no data: no ratio."""
        return self.ratio_to(self.fastest_peer) if self.fastest_peer else None

    def ratio_to(self, peer: str) -> float | None:
        theirs = self.peers[peer].seconds if peer in self.peers else None
        if self.case.op == "view" or not theirs or not self.opslab.seconds:
            return None
        return theirs / self.opslab.seconds

    @property
    def copy_share(self) -> float | None:
        """opslab's bandwidth over a plain copy's, counting each input and result once."""
        copy, ours = self.opslab.copy_seconds, self.opslab.seconds
        return copy / ours if copy and ours else None


@dataclass
class Results:
    """One run of the benchmark."""

    setting: dict[str, Any]  # the command, the hardware and the versions
    import_seconds: float
    rows: list[Row]

    def save(self, path: Path) -> None:
        rows = [
            {"name": row.case.name, "ratio": row.ratio, "copy_share": row.copy_share, **asdict(row)}
            for row in self.rows
        ]
        # One case to a line keeps the file short and its diffs readable.
        head = json.dumps({"setting": self.setting, "import_seconds": self.import_seconds})
        lines = ",\n".join(map(json.dumps, rows))
        path.write_text(f'{head[:-1]}, "rows": [\n{lines}\n]}}\n')

    @classmethod
    def load(cls, path: Path) -> "Results":
        saved = json.loads(path.read_text())
        rows = [
            Row(
                Case(**{**row["case"], "shape": tuple(row["case"]["shape"])}),
                Measurement(**row["opslab"]),
                {name: Measurement(**peer) for name, peer in row["peers"].items()},
            )
            for row in saved["rows"]
        ]
        return cls(saved["setting"], saved["import_seconds"], rows)
