"""What a conformance run found, as data, text and HTML."""

from collections import defaultdict
from dataclasses import dataclass
from html import escape
from typing import Literal

Verdict = Literal["held", "failure", "difference", "unsupported"]


@dataclass(frozen=True)
class Finding:
    """The verdict on one case. `call`, `expected` and `actual` are text."""

    verdict: Verdict
    operator: str
    rule: str
    call: str
    expected: str
    actual: str

    def __str__(self) -> str:
        return (
            f"{self.operator}: {self.rule}\n"
            f"    input     {self.call}\n"
            f"    expected  {self.expected}\n"
            f"    actual    {self.actual}"
        )


@dataclass(frozen=True, repr=False)
class Report:
    """The findings on one implementation. It is true if it `passed`.

    Printing it shows the first case of each broken rule; the lists hold them all.
    """

    subject: str
    findings: tuple[Finding, ...]
    note: str = ""

    @property
    def held(self) -> list[Finding]:
        """The cases that came out right."""
        return self._with("held")

    @property
    def failures(self) -> list[Finding]:
        """Wrong results, missing errors and crashes."""
        return self._with("failure")

    @property
    def differences(self) -> list[Finding]:
        """Differences of convention, such as refusing bad input with another type of error."""
        return self._with("difference")

    @property
    def unsupported(self) -> list[Finding]:
        """The cases that need an option or a dtype that the implementation lacks."""
        return self._with("unsupported")

    @property
    def passed(self) -> bool:
        """Whether some case held and none failed."""
        return bool(self.held) and not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.text()

    def text(self, every_case: bool = False) -> str:
        """The report in words: each broken rule with its first case, or with `every_case`."""
        lines = [self._headline()]
        for title, groups in self._sections():
            lines += ["", f"{title}:"]
            for group in groups:
                lines += [f"\n{finding}" for finding in (group if every_case else group[:1])]
                if len(group) > 1 and not every_case:
                    lines.append(f"    and {len(group) - 1} more of this kind")
        if gaps := self._gaps():
            lines += ["", "Not supported:", *(f"    {gap}" for gap in gaps)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        cell = '<td style="text-align:left;vertical-align:top;overflow-wrap:anywhere">'
        parts = [f"<p><b>{escape(self._headline())}</b></p>"]
        for title, groups in self._sections():
            parts.append(f'<p>{title}:</p><table style="table-layout:auto">')
            for group in groups:
                first, count = group[0], f" ({len(group)} cases)" * (len(group) > 1)
                heading = escape(f"{first.operator}: {first.rule}{count}")
                parts.append(f'<tr><th colspan="2" style="text-align:left">{heading}</th></tr>')
                rows = {"input": first.call, "expected": first.expected, "actual": first.actual}
                for label, text in rows.items():
                    parts.append(f"<tr><td>{label}</td>{cell}<code>{escape(text)}</code></td></tr>")
            parts.append("</table>")
        if gaps := self._gaps():
            items = "".join(f"<li>{escape(gap)}</li>" for gap in gaps)
            parts.append(f"<details><summary>Not supported</summary><ul>{items}</ul></details>")
        return "".join(parts)

    def _with(self, verdict: Verdict) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict == verdict]

    def _headline(self) -> str:
        return (
            f"{self.subject}: {'passed' if self.passed else 'FAILED'}. "
            f"Of {len(self.findings)} cases: {len(self.held)} held, {len(self.failures)} failed, "
            f"{len(self.differences)} differ by convention, "
            f"{len(self.unsupported)} not supported. {self.note}"
        ).strip()

    def _sections(self) -> list[tuple[str, list[list[Finding]]]]:
        """Failures, then differences, each grouped by the rule that they break."""
        sections = {"Faults": self.failures, "Differences of convention": self.differences}
        return [(title, _by_rule(found)) for title, found in sections.items() if found]

    def _gaps(self) -> list[str]:
        reasons: dict[str, dict[str, None]] = defaultdict(dict)
        for finding in self.unsupported:
            reason = finding.actual.replace("got an unexpected keyword argument", "keyword")
            reasons[finding.operator][reason or finding.rule] = None
        return [f"{operator}: {'; '.join(gaps)}" for operator, gaps in reasons.items()]


def _by_rule(findings: list[Finding]) -> list[list[Finding]]:
    groups = defaultdict(list)
    for finding in findings:
        groups[finding.operator, finding.rule].append(finding)
    return list(groups.values())
