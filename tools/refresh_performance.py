"""Run the full benchmark, and rewrite the data file, the chart and the tables of its page.

    python tools/refresh_performance.py [--load]

With --load, the saved run is used again. Run it on an idle machine that has the peers.
"""

import re
import subprocess
import sys
from pathlib import Path

from opslab.bench import report
from opslab.bench.results import Results

ROOT = Path(__file__).resolve().parents[1]
DATA, CHART, PAGE = (f"docs/performance.{suffix}" for suffix in ("json", "png", "md"))

if __name__ == "__main__":
    source = ["--load", DATA] if sys.argv[1:] == ["--load"] else ["--suite", "full", "--json", DATA]
    command = [sys.executable, "-m", "opslab", "bench", *source, "--chart", CHART]
    subprocess.run(command, cwd=ROOT, check=True)
    sections = report.sections(Results.load(ROOT / DATA))
    page = re.sub(
        r"<!-- ([^\n]+) -->\n.*?<!-- end -->",
        lambda part: f"<!-- {part[1]} -->\n\n{sections[part[1]] or 'None.'}\n\n<!-- end -->",
        (ROOT / PAGE).read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
    (ROOT / PAGE).write_text(page, encoding="utf-8")
