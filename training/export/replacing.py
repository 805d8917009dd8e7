"""Which folders an export may take the place of, and where it is made until then."""

import glob
import shutil
from pathlib import Path
from uuid import uuid4

from serving import model_folder
from serving.common.errors import UserError

_OWN_FILES = (
    *(model_folder.CARD, model_folder.ONNX_FILE, model_folder.KERAS_FILE),
    *("saved_model.pb", "fingerprint.pb", "variables", "assets"),
)
_LITTER = {".DS_Store", "Thumbs.db"}


def check_replaceable(folder: Path) -> None:
    """Allows nothing, an empty folder, or an export, however damaged, with no other file in it."""
    if not folder.exists():
        return
    names = (
        [folder.name]
        if folder.is_file()
        else sorted({path.name for path in folder.iterdir()} - _LITTER)
    )
    own = _OWN_FILES if model_folder.CARD in names else ()
    if other := next((name for name in names if name not in own), None):
        raise UserError(
            f"{folder}: exporting would overwrite {other}; move it or choose another folder"
        )


def new_staging(folder: Path) -> Path:
    """Makes a hidden folder beside `folder`, which no other export uses."""
    staging = folder.with_name(f".{folder.name}.{uuid4().hex}")
    staging.mkdir(parents=True)
    return staging


def clear_staging(folder: Path) -> None:
    """Removes what killed exports left. No other may be under way."""
    for staging in folder.parent.glob(f".{glob.escape(folder.name)}.{'[0-9a-f]' * 32}"):
        shutil.rmtree(staging)
