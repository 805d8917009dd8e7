"""A program written against any release keeps working. See `fixtures/interface.txt`."""

import re
import shlex

import pytest

from tests.fixtures.interface import COMMANDS, breaks, current, listed, parser_of
from tests.helpers import ROOT


def test_the_listed_interface_is_intact_and_complete():
    today = current()
    assert breaks(listed(), today) == []
    assert today == listed(), "list what is new: python -m tests.fixtures.interface"


@pytest.mark.parametrize(
    "words, expected",
    [
        ("0:a! 1:b 2:c d", []),
        ("0:a 1:b", []),
        ("0:a!", ["f lacks 1:b"]),
        ("0:a! 1:c 2:b", ["f lacks 1:b"]),
        ("0:a! 1:b c!", ["f needs c!"]),
        ("0:a! 1:b!", ["f lacks 1:b", "f needs 1:b!"]),
    ],
)
def test_what_counts_as_a_break(words, expected):
    assert breaks({"f": {"0:a!", "1:b"}}, {"f": set(words.split())}) == expected


def test_the_manuals_commands_parse():
    """It takes the commands in code blocks. Their files need not exist."""
    parsers, found = {command: parser_of(command) for command in COMMANDS}, []
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        blocks = "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.S | re.M))
        found += re.findall(r"python -m ((?:serving|training).*)", blocks.replace("\\\n", " "))
    assert len(found) > 30
    for command, *words in (shlex.split(line, comments=True) for line in found):
        parsers[command].parse_args(words)
