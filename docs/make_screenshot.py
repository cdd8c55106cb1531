"""Regenerates the README's picture from the demo trace: `python docs/make_screenshot.py [FILE]`."""

import asyncio
import io
import os
import re
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.segment import Segments
from rich.terminal_theme import TerminalTheme

from navigator.demo import DEMO_REQUESTS, simulate
from navigator.inputs.request import Request
from navigator.model import Inputs
from navigator.tui.app import NavigatorApp

SIZE = (100, 25)
KEYS = ["3", "enter", "enter"]
"""To the chain of the slowest packet."""

_COLOURS = ["3b4048", "f07178", "a5d6a7", "f2c46d", "82aaff", "d6a2f0", "6fd3e0", "d8dee9"]
_THEME = TerminalTheme((22, 25, 31), (216, 222, 233), [tuple(bytes.fromhex(colour)) for colour in _COLOURS])


def picture(app: NavigatorApp) -> str:
    """The screen as SVG. Textual's own export paints the terminal's default colours wrongly."""
    console = Console(width=app.size.width, file=io.StringIO(), record=True, color_system="truecolor")
    for strip in app.screen._compositor.render_strips():
        console.print(Segments(strip))
        console.line()
    svg = console.export_svg(title="etwnav demo", theme=_THEME, unique_id="etwnav")
    # The page that shows the picture should fetch no fonts.
    return re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL).replace(
        "Fira Code", "DejaVu Sans Mono, Menlo, Consolas"
    )


async def shoot(trace: Path, keys: list[str], size: tuple[int, int]) -> str:
    app = NavigatorApp(Inputs.of(Request([trace])))
    async with app.run_test(size=size) as pilot:
        for key in [None, *keys]:
            if key:
                await pilot.press(key)
            await pilot.pause()
            while app.jobs.running:
                await pilot.pause(0.01)
        await pilot.pause()
        return picture(app)


def main(target: Path) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ.update(
            {f"ETWNAV_{name}_DIR": str(Path(folder, name)) for name in ("CACHE", "CONFIG", "DATA")}
        )
        trace = simulate(Path(folder, "demo.etl"), requests=DEMO_REQUESTS).path
        target.write_text(asyncio.run(shoot(trace, KEYS, SIZE)), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("screenshot.svg"))
