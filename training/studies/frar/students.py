"""Students, the type loss and curricula: the FRAR paper's Tables 2 and 3."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from training.data.generated import LAYOUT_NAMES
from training.studies.charts import dot_chart
from training.studies.findings import Cell, Findings
from training.studies.frar import trials
from training.studies.frar.trials import TEACHER, UNIFORM
from training.studies.lab import Lab, Run, Trial

#: Generated puzzles for compact students: one rule of six, on what a small encoder soon sees.
LOGIC_ALONE = {
    "triples": ",".join(
        f"{attribute} {relation}"
        for attribute in ("shape position", "line type")
        for relation in ("AND", "OR", "XOR")
    ),
    "most_rules": 1,
    "distraction": 0,
}
_TYPE_LOSS = "type loss"
_LAYOUTS = ("Center", "2Grid", "3Grid", "L-R", "U-D", "O-IC", "O-IG")

#: As the paper prints them, although it swaps Barrett et al.'s LSTM and CNN+MLP.
#: `teacher` is ours, for which it has no figure.
_TABLE_2 = {
    "context-blind": None,
    "lstm": 33.0,
    "cnn-mlp": 35.8,
    "resnet50": 42.0,
    "wild-resnet": 48.0,
    "wren": 62.8,
    "vae-wren": 64.2,
    "len": 68.1,
    "t-len": 70.3,
    "len + easy-to-hard": 63.3,
    "len + self-paced": 57.2,
    "len + learning-to-teach": 64.3,
    "len + hard-mining": 60.7,
    "len + focal": 66.2,
    "len + mentornet-pd": 67.7,
    "wren + type loss": 75.6,
    "len + type loss": 82.3,
    "t-len + type loss": 84.1,
    "wren + teacher": None,
    "wren + the paper's teacher": 68.9,
    "len + teacher": None,
    "len + the paper's teacher": 79.8,
    "t-len + teacher": None,
    "t-len + the paper's teacher": 85.1,
    "wren + teacher + type loss": None,
    "wren + the paper's teacher + type loss": 77.8,
    "len + teacher + type loss": None,
    "len + the paper's teacher + type loss": 85.8,
    "t-len + teacher + type loss": None,
    "t-len + the paper's teacher + type loss": 88.9,
}
_FILES = "files"
_UNPUBLISHED = (None,) * (1 + len(_LAYOUTS))
#: The mean, then each of `_LAYOUTS`.
_TABLE_3: dict[str, Sequence[float | None]] = {
    "context-blind": _UNPUBLISHED,
    "lstm": (13.1, 13.2, 14.1, 13.7, 12.8, 12.5, 12.5, 12.9),
    "wren": (14.7, 13.1, 28.6, 28.3, 7.5, 6.3, 8.4, 10.6),
    "cnn-mlp": (37.0, 33.6, 30.3, 33.5, 39.4, 41.3, 43.2, 37.5),
    "resnet18": (53.4, 52.8, 41.9, 44.2, 58.8, 60.2, 63.2, 53.1),
    "resnet-drt": (59.6, 58.1, 46.5, 50.4, 65.8, 67.1, 69.1, 60.1),
    "len": (72.9, 80.2, 57.5, 62.1, 73.5, 81.2, 84.4, 71.5),
    "len + type loss": (59.4, 71.1, 45.9, 40.1, 63.9, 62.7, 67.3, 65.2),
    "len + self-paced": (65.0, 70.0, 50.0, 55.2, 64.5, 73.9, 77.8, 63.8),
    "len + learning-to-teach": (71.8, 78.1, 56.5, 60.3, 73.4, 78.8, 82.9, 72.3),
    "len + hard-mining": (72.4, 77.8, 56.2, 62.9, 75.6, 77.5, 84.2, 72.7),
    "len + focal": (75.6, 80.4, 55.5, 63.8, 85.2, 83.0, 86.4, 75.3),
    "len + mentornet-pd": (74.4, 80.2, 56.1, 62.8, 81.4, 80.6, 85.5, 74.5),
    "len + teacher": _UNPUBLISHED,
    "len + the paper's teacher": (78.3, 82.3, 58.5, 64.3, 87.0, 85.5, 88.9, 81.9),
}


class _Row(NamedTuple):
    """What a row's name stands for."""

    model: str
    curriculum: str
    supervision: str

    @classmethod
    def named(cls, name: str) -> "_Row":
        model, *extras = name.split(" + ")
        curriculum = next((extra for extra in extras if extra != _TYPE_LOSS), UNIFORM)
        return cls(model, curriculum, "rules" if _TYPE_LOSS in extras else "answers")


def _trial(lab: Lab, name: str, family: str, variant: str | None, **settings: Any) -> Trial:
    row = _Row.named(name)
    return trials.trial(
        lab,
        row.curriculum,
        family=family,
        model=row.model,
        supervision=row.supervision,
        request=replace(lab.request("data"), variant=variant),
        seeds=3 if name in ("len", f"len + {TEACHER}") else 1,
        **settings,
    )


def on_pgm(lab: Lab) -> Findings:
    puzzles = LOGIC_ALONE if lab.compact and lab.generated else {}
    found = lab.run(
        {
            name: _trial(lab, name, "pgm", None, steps=300, **puzzles)
            for name in lab.models(_TABLE_2)
        }
    )
    cells = [
        Cell.of(name, "accuracy", runs, "test_accuracy", _TABLE_2.get(name))
        for name, runs in found.items()
    ]
    figure = dot_chart(cells, "%", chance=12.5)
    cells += [trials.seconds(name, runs) for name, runs in found.items()]
    data = "puzzles far easier than PGM's, with one rule and no distraction" if puzzles else "PGM"
    return Findings(f"Test accuracy on {data}, %", cells, figure)


def on_raven(lab: Lab) -> Findings:
    """Trains and tests on each variant.

    Files do not tell their variant, so they are one column, and no paper's figure stands beside
    them: the paper's are for the original RAVEN, whose candidates give many answers away.
    """
    variants = ("raven", "i-raven") if lab.generated else (_FILES,)
    planned = {
        (name, variant): _trial(lab, name, "raven", variant if lab.generated else None)
        for name in lab.models(_TABLE_3)
        for variant in variants
    }
    cells, overall = [], []
    for (name, variant), runs in lab.run(planned).items():
        paper = _TABLE_3.get(name, _UNPUBLISHED) if variant == "raven" else _UNPUBLISHED
        row, runs = f"{name}, {variant}", [_with_layouts(run) for run in runs]
        overall.append(Cell.of(name, variant, runs, "test_accuracy", paper[0]))
        cells.append(Cell.of(row, "all", runs, "test_accuracy", paper[0]))
        for layout, heading, figure in zip(LAYOUT_NAMES, _LAYOUTS, paper[1:], strict=True):
            cells.append(Cell.of(row, heading, runs, "test_accuracy_by_layout", figure, layout))
        cells.append(trials.seconds(row, runs))
    data = "RAVEN" if lab.generated else f"{Path(lab.request('data').data).name} (variant unknown)"
    return Findings(f"Test accuracy on {data}, %", cells, dot_chart(overall, "%", chance=12.5))


def _with_layouts(run: Run) -> Run:
    """Scores the test puzzles again for a run of an earlier release, which stored no groups."""
    if run.diverged or "val_count" in run.results:
        return run
    task, model = run.job.make_task(), run.model()
    count, right, layouts = task.held_out_size("test"), [], []
    for start in range(0, count, 50):
        batch = task.held_out("test", range(start, min(start + 50, count)))
        if "layouts" not in batch.labels:
            return run
        outputs = model.predict_on_batch(batch.inputs)
        logits = outputs["logits"] if isinstance(outputs, dict) else outputs
        right.append(logits.argmax(axis=1) == batch.labels["answers"])
        layouts.append(batch.labels["layouts"])
    is_right, places = np.concatenate(right), np.concatenate(layouts)
    means = {LAYOUT_NAMES[x]: float(is_right[places == x].mean()) for x in np.unique(places)}
    return replace(run, results={**run.results, "test_accuracy_by_layout": means})
