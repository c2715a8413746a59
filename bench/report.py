"""Results as Markdown."""

from .race import Contender, Figure, Result


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.1f} ms"


def _timing(contender: Contender) -> str:
    rows = f"{contender.rows:,}" if contender.rows else ""
    speed = f"{round(1 / contender.pace, -2):,.0f}" if contender.rows else ""
    spread = f"{duration(min(contender.seconds))} to {duration(max(contender.seconds))}"
    return (f"| {contender.name} | {rows} | {duration(contender.median)} | "
            f"{spread} ({len(contender.seconds)}) | {speed} |")


def _figure(figure: Figure) -> str:
    value = f"{figure.value:,}" if isinstance(figure.value, int) else f"{figure.value:.2f}"
    targets = [f"{words} {limit:g}" for words, limit in
               (("at most", figure.at_most), ("at least", figure.at_least)) if limit is not None]
    verdict = f" (target: {targets[0]}; {'met' if figure.met else 'MISSED'})" if targets else ""
    return f"- {figure.name}: **{value}**{verdict}"


def render(result: Result) -> str:
    table = ["| Method | Rows | Median | Spread (runs) | Rows/s |", "|---|--:|--:|--:|--:|",
             *map(_timing, result.contenders)] if result.contenders else []
    parts = [f"### {result.title}", "\n".join(table), "\n".join(map(_figure, result.figures)),
             result.note]
    return "\n\n".join(part for part in parts if part)
