"""Reads figures and tables back out of fleetwatch's pages."""

import html
import re

UNITS = {"d": 86_400, "h": 3600, "min": 60, "s": 1}


def text_of(markup: str) -> str:
    return html.unescape(re.sub(r"<[^>]*>", "", markup)).strip()


def figures_in(page: str) -> dict[str, tuple[str, str]]:
    """Each figure's value and the note under it."""
    figures = re.findall(r"<dt>((?:<i [^>]*></i>)?[^<]*)</dt><dd>(.*?)(?:<small>([^<]*)</small>)?</dd>", page)
    return {text_of(label): (text_of(value), text_of(note)) for label, value, note in figures}


def table_in(page: str, title: str) -> list[list[str]]:
    """The cells of the first table after a heading, if its panel has one."""
    panel = page.split(f">{title}<", 1)[1].split("</section>", 1)[0].split("</table>", 1)[0]
    rows = [re.findall(r"<td[^>]*>(.*?)</td>", row, re.S) for row in panel.split("<tr>")]
    return [[text_of(cell) for cell in row] for row in rows if row]


def numbers_in(note: str) -> list[int]:
    return [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", note)]


def is_the_length(shown: str, seconds: float | None) -> bool:
    """A length is shown in its two largest units."""
    parts = re.findall(r"(\d+) (d|h|min|s)\b", shown)
    if seconds is None or not parts:
        return seconds is None and not parts
    precision = {"d": 3600, "h": 60, "min": 60, "s": 1}[parts[0][1]]
    return abs(sum(int(number) * UNITS[unit] for number, unit in parts) - seconds) <= precision


def is_the_share(shown: str, part: float, whole: float) -> bool:
    if not whole or not shown.endswith("%"):
        return not whole and not shown.endswith("%")
    return abs(float(shown.strip("<>%")) - 100 * part / whole) <= (0.1 if "." in shown else 0.51)
