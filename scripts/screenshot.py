"""Make docs/screenshot.svg from the real app: advice on the wine sample, from a fresh knowledge base."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from textual.pilot import Pilot

from metal_tui.app import MetalApp

DESTINATION = Path(__file__).parents[1] / "docs" / "screenshot.svg"


async def settle(pilot: Pilot) -> None:
    await pilot.pause()
    while running := [worker for worker in pilot.app.workers if not worker.is_finished]:
        await asyncio.gather(*(worker.wait() for worker in running), return_exceptions=True)
        await pilot.pause()


async def screenshot(kb_path: Path) -> str:
    app = MetalApp(kb_path)
    app.theme = "metal"
    async with app.run_test(size=(150, 44)) as pilot:
        for key in ("enter", "enter", "enter"):
            await pilot.press(key)
            await settle(pilot)
        if app.faults or app.current_mode != "ranking":
            raise SystemExit(f"The app did not reach the ranking. {' '.join(app.faults)}")
        return app.export_screenshot(title="metal")


def main() -> None:
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as folder:
        svg = asyncio.run(screenshot(Path(folder) / "metal.db"))
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)  # these would be fetched from the web
    svg = svg.replace("Fira Code, monospace", "Fira Code, DejaVu Sans Mono, Menlo, Consolas, monospace")
    svg = svg.replace("<text ", '<text xml:space="preserve" ')  # some viewers drop leading spaces
    DESTINATION.write_text(svg, encoding="utf-8")
    print(f"Wrote {DESTINATION}")


if __name__ == "__main__":
    main()
