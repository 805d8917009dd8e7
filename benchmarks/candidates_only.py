"""`python -m benchmarks.candidates_only`: can a model find the answer without the matrix?

Gradient-boosted trees learn from each candidate's picture and from how it differs from the other
candidates. Plain RAVEN, whose candidates are known to betray the answer, shows that they can.
"""

import argparse
from collections.abc import Callable

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from serving.evaluation import wilson_interval
from serving.formats.fitting import fit_panels
from training.data import raven
from training.data.drawn import DrawnGenerator, Scene
from training.data.drawn.rich.generator import RichGenerator, RichScene
from training.data.drawn.wide.generator import WideGenerator, WideScene

#: Given a split and an index, returns the candidates and the answer.
Source = Callable[[str, int], tuple[np.ndarray, int]]


def _drawn(scene: Scene | RichScene | WideScene) -> tuple[np.ndarray, int]:
    return scene.draw()[1], scene.answer


def _plain_raven(split: str, index: int) -> tuple[np.ndarray, int]:
    scene = raven.RavenGenerator(variant="raven").scene(split, index)
    return raven.draw(scene.layout, scene.panels[8:]), scene.answer


SOURCES: dict[str, Source] = {
    "drawn, simple": lambda *name: _drawn(DrawnGenerator().scene(*name)),
    "drawn, rich": lambda *name: _drawn(RichGenerator().scene(*name)),
    "drawn, wide": lambda *name: _drawn(WideGenerator().scene(*name)),
    "plain RAVEN": _plain_raven,
}


def clues(candidates: np.ndarray) -> np.ndarray:
    """Returns each candidate's thumbnail, and its distances and ranks among the rest."""
    ink = 255 - fit_panels(candidates, 32).astype(np.float32)
    thumbnails = ink.reshape(-1, 4, 8, 4, 8).mean(axis=(2, 4)).reshape(-1, 16)
    colours = fit_panels(candidates, 32, colour=True).astype(np.float32)
    distances = np.sort(np.abs(colours[:, None] - colours).mean(axis=(2, 3, 4)), axis=1)[:, 1:]
    edges = np.abs(np.diff(ink)).mean(axis=(1, 2))
    own = np.column_stack([ink.mean(axis=(1, 2)), edges, distances.mean(1), distances[:, :3]])
    ranks = own.argsort(axis=0).argsort(axis=0) / len(own)
    return np.hstack([thumbnails, own, own / (own.mean(axis=0) + 1e-6), ranks])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=int, default=5000)
    parser.add_argument("--test", type=int, default=2000)
    flags = parser.parse_args()
    print("| puzzles | right | 95% interval | chance |\n|---|---|---|---|")
    for name, source in SOURCES.items():
        training, tests = (
            [(clues(x), answer) for x, answer in (source(split, i) for i in range(count))]
            for split, count in (("train", flags.train), ("test", flags.test))
        )
        is_answer = np.concatenate([np.arange(len(x)) == answer for x, answer in training])
        model = HistGradientBoostingClassifier(random_state=0)
        model.fit(np.concatenate([x for x, _ in training]), is_answer)
        scores = model.decision_function(np.concatenate([x for x, _ in tests]))
        counts = np.array([len(x) for x, _ in tests])
        chosen = [own.argmax() for own in np.split(scores, counts.cumsum()[:-1])]
        accuracy = float(np.mean(np.equal(chosen, [answer for _, answer in tests])))
        interval = "{:.1%} to {:.1%}".format(*wilson_interval(accuracy, len(tests)))
        print(f"| {name} | {accuracy:.1%} | {interval} | {np.mean(1 / counts):.1%} |", flush=True)


if __name__ == "__main__":
    main()
