"""The chart of docs/performance.md."""

from meter import Figures

BARS = {
    "Frazil: JSON": "Frazil, deduplicating",
    "pyarrow: JSON": "pyarrow, a file to Parquet",
    "Connect sink: JSON": "Connect sink, appending",
    "Flink upsert: JSON": "Flink, upserting",
}


def draw(results: dict[str, Figures]) -> str:
    rates = {label: results[name]["records_per_cpu_s"] for name, label in BARS.items()}
    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="24" font-weight="bold">JSON records per CPU-second</text>',
    ]
    for row, (label, rate) in enumerate(rates.items()):
        y, width = 40 + 30 * row, round(360 * rate / max(rates.values()))
        colour = "#aab4be" if row else "#1f6fb2"
        shapes += [
            f'<text x="190" y="{y + 16}" text-anchor="end">{label}</text>',
            f'<rect x="200" y="{y}" width="{width}" height="22" fill="{colour}"/>',
            f'<text x="{206 + width}" y="{y + 16}">{round(rate, -3):,.0f}</text>',
        ]
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="170" font-family="sans-serif"'
    )
    return "\n".join([svg + ' font-size="14">', *shapes, "</svg>\n"])
