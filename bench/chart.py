"""Results as an SVG chart: a bar for each median time, and a line for its spread."""

from html import escape

from .race import Contender, Result
from .report import duration

WIDTH, LABELS, BARS, LINE = 820, 300, 400, 20
OURS, THEIRS, INK = "#1f6feb", "#afb8c1", "#24292f"


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 14:.0f}" {attributes}>{escape(words)}</text>'


def _bar(contender: Contender, y: int, rows: int, longest: float) -> str:
    def reach(seconds: float) -> float:
        return LABELS + BARS * seconds / max(contender.rows, 1) / longest

    low, high = reach(min(contender.seconds)), reach(max(contender.seconds))
    colour = OURS if contender.name.startswith("tidemark") else THEIRS
    label = f"{round(1 / contender.pace, -2):,.0f} rows/s" if rows else duration(contender.median)
    return "\n".join([
        _text(LABELS - 8, y, contender.name, 'text-anchor="end"'),
        f'<rect x="{LABELS}" y="{y + 3}" width="{reach(contender.median) - LABELS:.1f}" '
        f'height="14" fill="{colour}"/>',
        f'<path d="M{low:.1f} {y + 10}H{high:.1f}" stroke="{INK}"/>',
        _text(high + 6, y, label)])


def draw(results: list[Result]) -> str:
    parts = [_text(12, 8, "Time for each row, or for each poll: shorter is better. "
                          "Bars are medians, and lines the spread.")]
    y = 38
    for result in (each for each in results if len(each.contenders) > 1):
        longest = max(max(each.seconds) / max(each.rows, 1) for each in result.contenders)
        parts.append(_text(12, y, result.title, 'font-weight="bold"'))
        for contender in result.contenders:
            y += LINE
            parts.append(_bar(contender, y, contender.rows, longest))
        y += LINE + 10
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" fill="{INK}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{WIDTH}" height="{y}" fill="white"/>', *parts, "</svg>\n"])
