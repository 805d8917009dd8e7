"""How LEN's last layer sorts kinds of puzzle, with and without the teacher: Figure 4."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from training.data.generated import open_generated
from training.data.source import Batch
from training.studies.findings import Cell, Findings
from training.studies.frar import trials
from training.studies.frar.trials import TEACHER, UNIFORM
from training.studies.lab import Lab, sound

if TYPE_CHECKING:
    import keras

_ATTRIBUTES = ("position", "color", "type", "size")
_TRIPLES = [f"shape {attribute} AND" for attribute in _ATTRIBUTES]
_DISTRACTORS = [f"shape {attribute}" for attribute in _ATTRIBUTES]
#: Test puzzles of each of the 8 kinds.
COUNT = 100


def last_layer(model: "keras.Model", batches: list[Batch]) -> np.ndarray:
    """Returns the scorer's last hidden layer for each puzzle's right candidate."""
    import keras

    scorer = model.get_layer("scorer")
    shorter = {"units": scorer.units[:-1], "activate_final": True, "name": "hidden"}
    hidden = type(scorer).from_config(scorer.get_config() | shorter)
    probe = keras.Model(model.input, hidden(scorer.input))
    stored = {weight.path.split("/", 1)[1]: weight for weight in scorer.weights}
    for weight in hidden.weights:
        weight.assign(stored[weight.path.split("/", 1)[1]])
    found = (probe.predict_on_batch(batch.inputs) for batch in batches)
    pairs = zip(found, batches, strict=True)
    return np.concatenate([x[np.arange(len(x)), batch.labels["answers"]] for x, batch in pairs])


def embedding(lab: Lab) -> Findings:
    lab.request()
    puzzles: dict[str, Any] = {"triples": ",".join(_TRIPLES), "distractors": ",".join(_DISTRACTORS)}
    found = lab.run({x: trials.trial(lab, x, most_rules=1, **puzzles) for x in (UNIFORM, TEACHER)})
    kinds = [(triple, distracted) for triple in _TRIPLES for distracted in (0, 1)]
    batches = [
        open_generated(
            "pgm", triples=[triple], most_rules=1, distractors=_DISTRACTORS, distraction=distracted
        ).take("test", range(COUNT))
        for triple, distracted in kinds
    ]
    labels, cells = np.arange(len(kinds)).repeat(COUNT), []
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    for axes, (name, runs) in zip(figure.subplots(1, 2), found.items(), strict=True):
        layers = [last_layer(run.model(), batches) for run in sound(runs)]
        cells.append(Cell.of(name, "test accuracy", runs, "test_accuracy"))
        for column, truth in (("kind", labels), ("attribute", labels // 2)):
            told = [100 * cross_val_score(KNeighborsClassifier(), x, truth).mean() for x in layers]
            cells.append(Cell.measured(name, f"{column} told by 5 neighbours", told, runs))
        if not layers:
            continue
        points = TSNE(random_state=0).fit_transform(layers[0])
        for kind, (triple, distracted) in enumerate(kinds):
            style = {"color": f"C{kind // 2}", "marker": "ox"[distracted], "s": 14, "alpha": 0.7}
            label = triple.split()[1] + ", distracted" * distracted
            axes.scatter(*points[labels == kind].T, label=label, **style)
        axes.set(title=name, xticks=[], yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return Findings("LEN's last layer on 8 kinds of puzzle, %", cells, figure)
