"""Tables as Markdown, which models have read most of."""

from collections.abc import Iterable, Sequence


def as_markdown(rows: Iterable[Sequence[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    lines = [f"| {' | '.join(row)} |" for row in cells if any(row)]
    if len(lines) > 1:
        lines.insert(1, "|" + " --- |" * len(next(row for row in cells if any(row))))
    return "\n".join(lines)
