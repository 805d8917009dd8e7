import unicodedata

import pytest

from serving import UserError
from serving.formats.answer_key import Names, parse_answer_key

CAFE = unicodedata.normalize("NFD", "café 1.png")
NAMES = Names(["007.png", CAFE, "train/b.png", "a.png", "a.jpg"], ["test/p1"])
CLEAN = "file\tanswer\tcategory\n007.png\tC\tsize\ncafé 1.png\tH\tgröße\ntest/p1\tAA\n"


def read(data):
    labels, strays = parse_answer_key(data, "key", NAMES)
    return {path: label[:2] for path, label in labels.items()}, strays


RESAVES = {
    "clean": CLEAN.encode(),
    "no header": CLEAN.partition("\n")[2].encode(),
    "foreign header": CLEAN.replace("file\tanswer", "Datei\tLösung").encode(),
    "Notepad": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "Excel's CSV": ("sep=;\n" + CLEAN.replace("\t", ";").replace("007.png", "7")).encode(),
    "Excel's plain CSV": CLEAN.replace("\t", ",").replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "commas and spaces": CLEAN.replace("\t", ", ").encode(),
    "spaces for tabs": CLEAN.replace("\t", "    ").encode(),
    "quoted": ('"' + CLEAN.replace("\t", '","').replace("\n", '"\n"') + '"').encode(),
    "padding": ("# mine\n\n" + CLEAN.replace("\n", " \xa0\t\t\n") + "\t\t\n").encode(),
    "no-break space": CLEAN.replace(" ", "\xa0").encode(),
    "a title": f"My puzzles\n\n{CLEAN}".encode(),
    "lower case": CLEAN.lower().encode(),
    "decomposed": unicodedata.normalize("NFD", CLEAN).encode(),
    "Windows paths": CLEAN.replace("test/p1", ".\\test\\p1\\").encode(),
    "bare names": CLEAN.replace("test/p1", "P1").replace(".png", "").encode(),
    "a row twice": (CLEAN + "007\tc\tsize\n").encode(),
    "other order": "Answer,Notes,Category,File\nC,x,size,007\nH,,größe,café 1\nAA,,,p1".encode(),
}


@pytest.mark.parametrize("data", RESAVES.values(), ids=RESAVES)
def test_a_key_reads_the_same_however_it_was_saved(data):
    assert read(data) == ({"007.png": (2, "size"), CAFE: (7, "größe"), "test/p1": (26, None)}, [])


@pytest.mark.parametrize(
    "text, cause",
    [
        ("007.png\t3", "line 1 is .*as a letter"),
        ("007.png\tCC\nb\tA", "line 1 is '007.png CC'"),
        ("b\tsee\n007\tA", "line 1 is 'b see'"),
        ("008.png\tC.\nb\tA", "line 1 is"),
        ("file\tanswer\n\nb\t", "line 3 is 'b'"),
        ("b\tC\nb.png\tD", "line 2 is .*line 1 of key says otherwise"),
        ("a\tC", "line 1 is .*fits a.png and a.jpg"),
        ('b\tC\n"007\tA\np1\tB', "line 2 opens a quotation mark"),
        ("", "is empty"),
        ("file\tanswer\n", "is empty"),
        ("PK\3\4\0\0", "is not plain text"),
    ],
)
def test_an_unclear_key_is_refused_with_its_line_and_the_cause(text, cause):
    with pytest.raises(UserError, match=f"^key: {cause}"):
        read(text.encode())


def test_an_encoding_that_is_not_known_is_named_as_a_cause():
    _, (stray,) = read("007.png\tA\nłódź\tB".encode("cp1250"))
    assert "the cause may be an encoding" in stray


def test_a_row_that_names_nothing_is_reported_and_the_others_count():
    labels, (stray,) = read(b"c.png\tA\nb\tB")
    assert labels == {"train/b.png": (1, None)} and stray.startswith("key: line 1 names c.png")
