"""The plot of what `diversity` and `novelty` cost, as a small SVG."""

from pathlib import Path

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#777777")
_WIDTH, _HEIGHT, _LEFT, _TOP, _PANEL = 290, 190, 55, 30, 360
_LOWEST = 0.4

# By set, the points (gain, share of NDCG kept) for rising values of the option.
Curves = dict[str, list[tuple[float, float]]]


def write_plot(path: Path, panels: dict[tuple[str, str], Curves]) -> None:
    """A panel per (title, name of the gain)."""
    parts = [f'<rect width="{_PANEL * len(panels)}" height="290" fill="white"/>']
    for number, ((title, gain), curves) in enumerate(panels.items()):
        parts += [
            f'<g transform="translate({_LEFT + number * _PANEL},{_TOP})">',
            *_panel(title, gain, curves),
            "</g>",
        ]
    for number, (name, colour) in enumerate(zip(next(iter(panels.values())), _COLOURS, strict=False)):
        parts.append(f'<text x="{100 + 130 * number}" y="280" fill="{colour}">● {name}</text>')
    style = 'font-family="sans-serif" font-size="12" text-anchor="middle"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" width="{_PANEL * len(panels)}" height="290" {style}>'
    path.write_text("\n".join([start, *parts, "</svg>\n"]), "utf-8")


def _panel(title: str, gain: str, curves: Curves) -> list[str]:
    widest = max(x for points in curves.values() for x, _ in points)

    def at(x: float, y: float) -> tuple[int, int]:
        return round(_WIDTH * (x - 1) / (widest - 1)), round(
            _HEIGHT * (1.05 - max(y, _LOWEST)) / (1.05 - _LOWEST)
        )

    parts = [
        f'<text x="{_WIDTH // 2}" y="-10" font-weight="bold">{title}</text>',
        f'<text x="{_WIDTH // 2}" y="{_HEIGHT + 34}">{gain}</text>',
        f'<text transform="translate(-42,{_HEIGHT // 2}) rotate(-90)">NDCG@10 kept</text>',
    ]
    for share in (0.4, 0.6, 0.8, 1.0):
        y = at(1, share)[1]
        parts.append(f'<path d="M0 {y}H{_WIDTH}" stroke="#ddd"/><text x="-20" y="{y + 4}">{share:.0%}</text>')
    for x in (1 + (widest - 1) * step / 4 for step in range(5)):
        parts.append(f'<text x="{at(x, 1)[0]}" y="{_HEIGHT + 16}">{x:.1f}×</text>')
    for points, colour in zip(curves.values(), _COLOURS, strict=False):
        spots = [at(*point) for point in points]
        line = " ".join(f"{x},{y}" for x, y in spots)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}"/>')
        parts += [f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>' for x, y in spots]
    return parts
