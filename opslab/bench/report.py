"""Results as Markdown, in tables aligned so that they read well in a terminal too."""

from collections import defaultdict
from dataclasses import replace

from opslab.bench import suites
from opslab.bench.results import Results, Row
from opslab.bench.summary import groups
from opslab.bench.worker import Measurement

LEVEL = 0.9  # a ratio from here to 1 is within the noise of a run


def markdown(results: Results) -> str:
    """The whole report, with the summary last, where a terminal leaves it in view."""
    parts = [f"### {title}\n\n{body}\n" for title, body in sections(results).items() if body]
    return "\n".join(parts)


def sections(results: Results) -> dict[str, str]:
    """The parts of the report, by title."""
    setting = results.setting | {"import, after NumPy": _duration(results.import_seconds)}
    return {
        "Cases": _cases(results.rows),
        "Not counted": _not_counted(results.rows),
        "Peak memory": _memory(results.rows),
        "Scaling, in nanoseconds per element": _scaling(results.rows),
        "Losses": _losses(results.rows),
        "Summary": _summary(results.rows),
        "Setting": "\n".join(
            f"- {key.replace('_', ' ')}: {value}" for key, value in setting.items()
        ),
    }


def _table(header: list[str], body: list[list[str]], align: str) -> str:
    """`align` has "<" or ">" for each column. A table without rows is left out."""
    widths = [max(3, *map(len, column)) for column in zip(header, *body, strict=True)]
    columns = list(zip(align, widths, strict=True))
    formats = [f"{side}{width}" for side, width in columns]
    rule = ["-" * (width - 1) + (":" if side == ">" else "-") for side, width in columns]
    lines = [" | ".join(map(format, row, formats)) for row in (header, rule, *body)]
    return "\n".join(f"| {line} |" for line in lines) if body else ""


def _duration(seconds: float) -> str:
    value, unit = (seconds * 1e6, "us") if seconds < 1e-4 else (seconds * 1e3, "ms")
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def _outcome(measurement: Measurement) -> str:
    return _duration(measurement.seconds) if measurement.seconds else measurement.status


def _times(ratio: float | None) -> str:
    return f"{ratio:.{2 if ratio < 10 else 1}f}x" if ratio else ""


def _cases(rows: list[Row]) -> str:
    peers = list(rows[0].peers)
    body = [
        [
            row.case.name,
            _outcome(row.opslab),
            *(_outcome(row.peers[peer]) for peer in peers),
            row.fastest_peer or "",
            _times(row.ratio),
            f"{row.copy_share:.0%}" if row.copy_share else "",
        ]
        for row in rows
    ]
    header = ["Case", "opslab", *peers, "Fastest peer", "Ratio", "Of copy"]
    return _table(header, body, "<>" + ">" * len(peers) + "<>>")


def _not_counted(rows: list[Row]) -> str:
    return "\n".join(
        f"- {library}, {row.case.name}: {outcome.status}, {outcome.detail}"
        for row in rows
        for library, outcome in {"opslab": row.opslab, **row.peers}.items()
        if not outcome.seconds and (outcome.status != "lacks" or library == "opslab")
    )


def _memory(rows: list[Row]) -> str:
    """Each operator's highest peak, as a multiple of what the call returns."""
    peaks: dict[str, dict[int, float]] = defaultdict(dict)
    for row in rows:
        peak, result = row.opslab.peak_bytes, row.opslab.result_bytes
        if peak and result:
            case = row.case
            name = f"{case.operator} {case.reduce}" if case.op == "put" else case.operator
            column = case.backward + 2 * (case.layout != "C")
            peaks[name][column] = max(peak / result, peaks[name].get(column, 0))
    header = ["Peak over results", "Forward", "Fwd+bwd"]
    header += ["Forward, other layouts", "Fwd+bwd, other layouts"]
    body = [[name, *map(_times, map(peaks[name].get, range(4)))] for name in sorted(peaks)]
    return _table(header, body, "<>>>>")


def _scaling(rows: list[Row]) -> str:
    timed = {replace(row.case, device="cpu"): row.opslab.seconds for row in rows}
    if not all(case in timed for case in suites.sizes()):
        return ""
    series = defaultdict(list)
    for case in suites.sizes():
        seconds = timed[case]
        name = replace(case, shape=(0,) * len(case.shape)).name.rsplit(maxsplit=2)[0]
        series[name].append(f"{seconds / case.size * 1e9:.2f}" if seconds else "")
    sizes = [f"{size:,}" for size in sorted({case.size for case in suites.sizes()})]
    body = [[name, *cells] for name, cells in series.items()]
    return _table(["Elements", *sizes], body, "<" + ">" * len(sizes))


def _losses(rows: list[Row]) -> str:
    """The cases in which a peer is clearly ahead, the worst first."""
    lost = [row for row in rows if row.ratio and row.ratio < LEVEL]
    body = [
        [row.case.name, _outcome(row.opslab), row.fastest_peer or "", _times(row.ratio)]
        for row in sorted(lost, key=lambda row: row.ratio or 0)
    ]
    return _table(["Case", "opslab", "Fastest peer", "Ratio"], body, "<><>")


def _summary(rows: list[Row]) -> str:
    body = [
        [group.title, str(len(group.ratios)), _times(group.mean), _times(group.worst)]
        for group in groups(rows)
    ]
    return _table(["Work", "Cases", "Mean", "Worst"], body, "<>>>")
