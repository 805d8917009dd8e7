"""`python -m training.export RUN`: export a run's newest checkpoint."""

from collections.abc import Sequence
from pathlib import Path

from serving import model_folder
from serving.common import cli
from training.common import backend
from training.common.writing import locked
from training.export import INCOMPLETE
from training.runs.run_folder import RunFolder


def main(argv: Sequence[str] | None = None) -> int:
    parser = cli.Parser(
        "python -m training.export",
        "Exports a run's newest checkpoint as the next version in RUN/export, even if the run is "
        f"unfinished. The exit status is {INCOMPLETE} if only some formats could be made.",
    )
    parser.add_argument("run", type=Path, metavar="RUN", help="a run folder")
    folder = RunFolder(parser.parse_args(argv).run)
    folder.read_config()
    with locked(folder.path):
        backend.start()
        from training.export.from_run import export_run

        export = export_run(folder)
    print(export)
    return INCOMPLETE if "failed" in model_folder.read_card(export) else 0


if __name__ == "__main__":
    cli.run(main)
