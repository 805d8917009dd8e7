"""`python -m benchmarks.fidelity FOLDER`: the generators against the official files.

`CONTRIBUTING.md` says what the folder holds.
"""

import argparse
import io
import tarfile
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2_contingency

from benchmarks.targets import report
from training.data import raven, sprites

VARIANTS = ("i-raven", "raven", "raven-fair")


class Official(NamedTuple):
    scene: raven.Scene
    xml: bytes
    npz: bytes


def read_official(archive: Path) -> list[Official]:
    with tarfile.open(archive) as tar:
        files = {x.name: file.read() for x in tar if (file := tar.extractfile(x))}
    pairs = [(files[name], files[f"{name[:-3]}npz"]) for name in files if name.endswith(".xml")]
    return [
        Official(raven.parse_xml(xml, int(np.load(io.BytesIO(npz))["target"])), xml, npz)
        for xml, npz in pairs
    ]


def redrawing_errors(puzzles: Iterable[Official]) -> np.ndarray:
    """Returns each puzzle's share of pixels that our drawing misses by over 3 grey levels."""
    differences = (
        raven.draw(scene.layout, scene.panels).astype(int) - np.load(io.BytesIO(npz))["image"]
        for scene, _, npz in puzzles
    )
    return np.array([np.mean(np.abs(difference) > 3) for difference in differences])


def observations(scene: raven.Scene) -> Iterator[tuple[Hashable, Hashable]]:
    """Yields a table's name and a value to count in it. No puzzle counts twice in one cell."""
    cells = (*scene.panels[:8], scene.panels[8 + scene.answer])
    for part, component in enumerate(scene.layout.components):
        plan, slots = scene.plans[part], len(component.boxes)
        yield "uniformity", plan.uniformity
        for place, rule in enumerate(plan.rules):
            yield ("rule", slots, len(component.sizes), place), rule.name
            for cell, panel in enumerate(cells):
                if place:
                    span = len(component.values(rule.attribute))
                    yield (rule.name, span, cell), getattr(min(panel[part]), rule.attribute)
                else:
                    yield (rule.name, slots, cell), len(panel[part])
        angles = [{entity.angle for entity in panel[part]} for panel in cells]
        yield "angle", min(cells[0][part]).angle
        alike = (len(angles[0]) == 1, angles[0] == angles[1], angles[0] == angles[3])
        yield ("angles alike", slots > 1, plan.uniform, plan.rules[0].name), alike
    if scene.changes:
        wrong = frozenset(attribute for changes in scene.changes for _, attribute in changes)
        yield ("wrong candidates", scene.layout.name), wrong


def compare_frequencies(*groups: Sequence[raven.Scene]) -> dict[Hashable, float]:
    """Returns, for each table, the p-value that the groups share its distribution."""
    tables: dict[Hashable, list[Counter[Hashable]]] = defaultdict(lambda: [Counter(), Counter()])
    for side, scenes in enumerate(groups):
        for scene in scenes:
            for name, value in observations(scene):
                tables[name][side][value] += 1
    found = {}
    for name, (first, second) in tables.items():
        values = list(first + second)
        if min(first.total(), second.total()) >= 20 and len(values) > 1:
            counts = [[side[value] for value in values] for side in (first, second)]
            found[name] = float(chi2_contingency(counts).pvalue)
    return found


def wrong_sprite_pixels(real: sprites.Sprites) -> np.ndarray:
    """Returns how many pixels of each real picture ours gets wrong."""
    parts = np.array_split(np.arange(len(real)), 1 + len(real) // 2000)
    return np.concatenate(
        [(sprites.draw(real.classes[x]) != real.images(x)).sum((1, 2)) for x in parts]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    puzzles = [x for name in VARIANTS for x in read_official(folder / f"{name}.tar.gz")]
    errors = redrawing_errors(puzzles)
    print(f"RAVEN, {len(errors)} puzzles redrawn: {errors.mean():.3%} of pixels are off by over 3")
    print(f"  the worst puzzle: {errors.max():.3%}")
    ours = [raven.RavenGenerator().scene("train", index) for index in range(7000)]
    values = np.array([*compare_frequencies([x.scene for x in puzzles], ours).values()])
    print(f"  {len(values)} frequency tables; {np.mean(values < 0.05):.1%} differ at p < 0.05")
    print(f"  the least p: {values.min():.2g}")
    wrong = wrong_sprite_pixels(sprites.read_sprites(folder / "dsprites"))
    print(
        f"dSprites, {len(wrong)} pictures: {wrong.mean():.2f} pixels wrong, {wrong.max()} at most"
    )
    report("fidelity", {"raven": errors.mean(), "sprites": wrong.mean()})


if __name__ == "__main__":
    main()
