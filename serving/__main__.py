"""`python -m serving`: score puzzle files, measure accuracy on them, or serve models."""

from collections.abc import Sequence

from serving.commands import evaluate, score
from serving.common import cli
from serving.http.command import add_serve_flags
from serving.http.deploy import add_deploy_command


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    return arguments.command(arguments)


def _parser() -> cli.Parser:
    parser = cli.Parser(
        "python -m serving", "Runs an exported model on puzzle files, or serves it."
    )
    commands = parser.add_subparsers(required=True, metavar="score|evaluate|serve|deploy")
    for name, module in {"score": score, "evaluate": evaluate}.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(command=module.run)
        module.add_flags(command)

    about = "Serve models over HTTP: TF Serving's REST API, Open Inference v2, /score and a page."
    add_serve_flags(commands.add_parser("serve", help=about, description=about))
    add_deploy_command(commands)
    return parser


if __name__ == "__main__":
    cli.run(main)
