"""The flags that `score` and `evaluate` share, and the model that they name."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from serving.common.errors import UserError
from serving.comparing import foreign
from serving.formats.pictures.picture_folder import is_picture
from serving.formats.pictures.stated_grid import EXAMPLE
from serving.model_folder import SHIPPED_NAMES, find
from serving.runtimes import RUNTIMES
from serving.scorer import Scorer
from serving.shipped import GENERAL

Model = Scorer | foreign.ForeignModel
PATH_HELP = "an npz or Parquet file, a picture, a folder, a tar or zip archive, or ARCHIVE:MEMBER"
#: So many puzzles take less work than a pool of ONNX Runtime's threads spends on spinning.
_FEW = 16
#: And so many gain less from an optimised graph than it takes to make one.
_VERY_FEW = 4


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag(
        "--model",
        metavar="NAME|DIR|FILE",
        help=f"{', '.join(SHIPPED_NAMES)}, or a run or model folder, with :VERSION to pin one; or "
        "an ONNX file from elsewhere; default: general",
    )
    flag("--input-layout", metavar="TEXT", help=f'for an ONNX file, like "{foreign.EXAMPLE}"')
    flag("--runtime", choices=RUNTIMES, default="onnx", help="default: onnx")
    flag("--grid", help=f'where the panels lie in pictures, like "{EXAMPLE}"')
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print JSON")
    output.add_argument("--csv", action="store_true", help="print CSV")


def names_file(model: str | None, *suffixes: str) -> bool:
    return model is not None and model.lower().endswith(suffixes) and not Path(model).is_dir()


def check_input_layout(flags: argparse.Namespace, *models: str | None) -> None:
    if flags.input_layout is not None and not any(names_file(x, ".onnx") for x in models):
        raise UserError("--input-layout describes an ONNX file; give one as --model FILE.onnx")


def load_solver(model: str | None, flags: argparse.Namespace, paths: Sequence[Path]) -> Model:
    few = len(paths) <= _FEW and all(x.suffix.lower() == ".npz" or is_picture(x) for x in paths)
    threads = 1 if few and flags.runtime == "onnx" else None
    if model and names_file(model, ".onnx"):
        return foreign.ForeignModel(Path(model), flags.input_layout or "", threads)
    folder = find(GENERAL if model is None else model)
    return Scorer(folder, flags.runtime, threads, optimise=not few or len(paths) > _VERY_FEW)
