"""How long a picture with no puzzle takes to refuse, beside an answer from one as large."""

import io
import time
from contextlib import suppress

import numpy as np
from PIL import Image

from benchmarks.distortions import Upload
from benchmarks.sheet_styles import draw_sheet
from serving import ShippedScorer, UserError
from serving.formats import Puzzle


def time_refusals(puzzle: Puzzle, scorer: ShippedScorer) -> None:
    """Prints ratios of processor time, each of the quickest of three tries."""

    def seconds(image: Image.Image) -> float:
        image.save(file := io.BytesIO(), "PNG", compress_level=1)
        times = []
        for _ in range(3):
            start = time.process_time()
            with suppress(UserError):
                scorer.score(Upload([file.getvalue()]).read())
            times.append(time.process_time() - start)
        return min(times)

    rng = np.random.default_rng(0)
    sheet = draw_sheet(puzzle.panels, "framed", rng).image
    for side in (1000, 3000):
        page = Image.new("L", (max(sheet.size),) * 2, 255)
        page.paste(sheet)
        answer = seconds(page.resize((side, side)))
        y, x = np.ogrid[:side, :side]
        patterns = {
            "noise": rng.integers(0, 256, (side, side)),
            "dots": 255 * ((x % 8 > 3) | (y % 8 > 3)),
            "squared paper": 255 * ((x % 60 > 1) & (y % 60 > 1)),
            "rings": 255 * (abs(np.hypot(x % 90 - 45, y % 90 - 45) - 30) > 2),
        }
        ratios = (
            f"{name} {seconds(Image.fromarray(pixels.astype(np.uint8))) / answer:.1f}"
            for name, pixels in patterns.items()
        )
        print(f"refusals of {side} x {side} pixels, in times of an answer: {', '.join(ratios)}")
