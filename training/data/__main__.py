"""`python -m training.data generate`: write generated puzzles in the official layout."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from serving import cli
from serving.formats import write_pgm_npz
from serving.formats.puzzle import SPLITS
from training.data.generated import GeneratedPgm
from training.data.pgm import PgmGenerator, draw


def main(argv: Sequence[str] | None = None) -> int:
    parser = cli.Parser("python -m training.data", "Makes puzzle files.")
    about = "Write PGM-like puzzles as OUT/neutral/PGM_neutral_SPLIT_INDEX.npz."
    commands = parser.add_subparsers(required=True, metavar="generate")
    generate = commands.add_parser("generate", help=about, description=about)
    generate.add_argument("family", choices=["pgm"])
    generate.add_argument("--count", type=cli.integer_from(1), default=100, help="default: 100")
    generate.add_argument("--split", choices=SPLITS, default="test", help="default: test")
    generate.add_argument("--seed", type=cli.integer_from(0), default=0, help="default: 0")
    generate.add_argument("--out", type=Path, default=Path("puzzles"), help="default: puzzles")
    arguments = parser.parse_args(argv)

    folder = arguments.out / "neutral"
    names = [f"PGM_neutral_{arguments.split}_{index}.npz" for index in range(arguments.count)]
    if taken := next((name for name in names if (folder / name).exists()), None):
        parser.error(f"{folder / taken}: already exists; remove it or choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    source = GeneratedPgm(PgmGenerator(arguments.seed))
    for index, name in enumerate(tqdm(names, "Writing", unit=" puzzles", disable=None)):
        scene = source.scene(arguments.split, index)
        triples = [rule.name for rule in scene.rules]
        write_pgm_npz(folder / name, draw(scene.shapes, scene.lines), scene.answer, triples)
    print(folder)
    return 0


if __name__ == "__main__":
    cli.run(main)
