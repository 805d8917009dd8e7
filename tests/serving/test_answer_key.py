import numpy as np
import pytest

from serving import UserError
from serving.formats import Puzzle, read_puzzles
from serving.formats.answer_key import read_answer_key
from serving.plot import save_plot
from tests.helpers import panels


@pytest.mark.parametrize(
    "text", ["file\tanswer\n2.png\tC\n10\tH\n", "\ufeff2.png\tc\tnote\r\n\r\n10 \t H\r\n\t\r\n"]
)
def test_letters_count_from_a(tmp_path, text):
    (tmp_path / "key").write_bytes(text.encode())
    assert read_answer_key(tmp_path / "key") == {"2.png": 2, "10": 7}


@pytest.mark.parametrize("text", ["a.png\t3", "a.png,C", "a.png\tC\na.png\tD", "x\tyy\na.png\t"])
def test_an_unclear_row_is_refused(tmp_path, text):
    (tmp_path / "key").write_text(text)
    with pytest.raises(UserError, match=f"line {len(text.splitlines())} is"):
        read_answer_key(tmp_path / "key")


def test_a_folder_of_sheets_is_a_labelled_set(tmp_path):
    for index in (10, 2):
        puzzle = Puzzle(panels(index)[:8], panels(index)[8:])
        save_plot(tmp_path / f"{index}.png", [(puzzle, None)])
    (tmp_path / "answers.tsv").write_text("2.png\tC\n10\tH\n11.png\tA\n")
    errors = []
    puzzles = list(read_puzzles(tmp_path, on_error=errors.append))
    assert [puzzle.answer for puzzle in puzzles] == [2, 7]
    np.testing.assert_array_equal(puzzles[1].candidates, panels(10)[8:])
    assert len(errors) == 1 and "names 11.png, which is no picture" in str(errors[0])
