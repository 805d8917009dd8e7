"""Write a model repository for Triton, and a model config for TensorFlow Serving."""

import argparse
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from serving import model_folder
from serving.common import cli
from serving.common.errors import UserError
from serving.http.command import add_model_flags, chosen_models

TRITON, TF_SERVING, TF_SERVING_CONFIG = "triton", "tf-serving", "models.config"
_SAVED_MODEL = ("saved_model.pb", "fingerprint.pb", "variables/", "assets/")
#: Names that need no quoting in either server's configuration or routes.
_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_LARGEST_BATCH = 128

Card = dict[str, Any]


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_model_flags(parser)
    parser.add_argument(
        "--out", type=Path, default=Path("deployed"), metavar="DIR", help="default: deployed"
    )
    parser.add_argument(
        "--mounted-at",
        metavar="PATH",
        help=f"where TensorFlow Serving will see DIR/{TF_SERVING}; default: where it is written",
    )


def run(flags: argparse.Namespace) -> int:
    root, out = chosen_models(flags), flags.out.absolute()
    models: dict[str, dict[int, Path]] = {}
    for name, number, folder in model_folder.Folders(root):
        if not _PLAIN_NAME.fullmatch(name):
            raise UserError(
                f"{folder}: the name {name!r} would break a route; "
                "rename its folder with letters, digits, dots, dashes and underscores"
            )
        models.setdefault(name, {})[number] = folder
    if not models:
        raise UserError(f"{root}: holds no exported model, such as NAME/1/card.json")
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{flags.out}: is not empty; delete it, or choose another --out")
    mounted_at = (flags.mounted_at or str(out / TF_SERVING)).rstrip("/")
    out.parent.mkdir(parents=True, exist_ok=True)
    # The folder appears whole or not at all, since either server may be watching it.
    with tempfile.TemporaryDirectory(prefix=".deploying-", dir=out.parent) as staging:
        staged = Path(staging, "out")
        (staged / TF_SERVING).mkdir(parents=True)
        entries = [_write(name, versions, staged, mounted_at) for name, versions in models.items()]
        config = f"model_config_list {{\n{''.join(entries)}}}\n"
        (staged / TF_SERVING / TF_SERVING_CONFIG).write_text(config, encoding="ascii")
        staged.replace(out)
    cli.note(f"Wrote {', '.join(models)} to {flags.out / TRITON} and {flags.out / TF_SERVING}")
    return 0


def _write(name: str, versions: dict[int, Path], out: Path, mounted_at: str) -> str:
    """Copies a model for both servers, and returns its entry in TensorFlow Serving's config."""
    cards = {number: model_folder.read_card(folder) for number, folder in versions.items()}
    newest, for_triton, for_tf = cards[max(cards)], out / TRITON / name, out / TF_SERVING / name
    for number, folder in versions.items():
        card = cards[number]
        if model_folder.ONNX_FILE in card.get("failed", {}):
            cli.note(f"warning: {folder}: is left out for Triton: no ONNX file")
        elif card["inputs"] == newest["inputs"] and card["outputs"] == newest["outputs"]:
            # Triton ignores a version that is written with a leading zero.
            _copy(folder, card, (model_folder.ONNX_FILE,), for_triton / str(number))
        else:
            cause = "its tensors differ from the newest version's"
            cli.note(f"warning: {folder}: is left out for Triton, since {cause}")
        if "saved_model.pb" in card["files"]:
            _copy(folder, card, _SAVED_MODEL, for_tf / str(number))
        else:
            cli.note(f"warning: {folder}: is left out for TensorFlow Serving: no SavedModel")
    if for_triton.exists():
        (for_triton / "config.pbtxt").write_text(_triton_config(name, newest), "ascii")
    if not for_tf.exists():
        return ""
    return (
        "  config {\n"
        f"    name: {_quoted(name)}\n"
        f"    base_path: {_quoted(f'{mounted_at}/{name}')}\n"
        '    model_platform: "tensorflow"\n'
        "    model_version_policy { all {} }\n"
        "  }\n"
    )


def _copy(folder: Path, card: Card, prefixes: tuple[str, ...], target: Path) -> None:
    files = [Path(name) for name in card["files"] if name.startswith(prefixes)]
    if not files or any(".." in file.parts for file in files):
        raise UserError(f"{folder}: its card does not list {prefixes[0]} rightly; export it again")
    model_folder.verify(folder, card, [file.as_posix() for file in files])
    for file in files:
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / file, target / file)


def _triton_config(name: str, card: Card) -> str:
    # Only solvers promise that a row's result does not depend on the other rows of a batch.
    batches = card["kind"] == "puzzle"
    lines = [
        f"name: {_quoted(name)}",
        'backend: "onnxruntime"',
        f"max_batch_size: {_LARGEST_BATCH if batches else 0}",
        "version_policy { all {} }",
    ]
    if batches:
        lines.append("dynamic_batching {}")
    for side in ("input", "output"):
        for tensor, spec in card[f"{side}s"].items():
            # With batching, Triton adds the first axis itself.
            sizes = [size or -1 for size in (spec["shape"][1:] if batches else spec["shape"])]
            datatype = spec["dtype"].upper().replace("FLOAT", "FP")
            dims = f"dims: {sizes}" if sizes else "dims: [1] reshape { shape: [] }"
            lines.append(f"{side} {{ name: {_quoted(tensor)} data_type: TYPE_{datatype} {dims} }}")
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    """Writes a string as the text format of protocol buffers does, with octal escapes."""
    plain = set(range(32, 127)) - set(b'"\\')
    return '"' + "".join(chr(x) if x in plain else f"\\{x:03o}" for x in os.fsencode(text)) + '"'
