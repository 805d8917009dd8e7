import io
import zipfile

import pytest

from serving.formats.archives import zip_stream

FILES = {"a.npz": b"first" * 99, "földer/b.npz": b"", "c.npz": b"PK\5\6" * 50}


class Unseekable(io.BytesIO):
    """Makes zipfile put the sizes after the data, as streaming writers do."""

    def seek(self, *arguments):
        raise OSError


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
@pytest.mark.parametrize("form", ["plain", "zip64", "prepended", "comment", "streamed"])
def test_members_are_what_zipfile_wrote(method, form, monkeypatch):
    if form == "zip64":
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
        monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    written = Unseekable() if form == "streamed" else io.BytesIO()
    with zipfile.ZipFile(written, "w", method) as archive:
        archive.comment = b"a note" * (form == "comment")
        for name, data in FILES.items():
            with archive.open(name, "w", force_zip64=form == "zip64") as member:
                member.write(data)
    assert (b"PK\6\6" in written.getvalue()) == (form == "zip64")
    file = io.BytesIO(b"stub" * (form == "prepended") + written.getvalue())
    found = {x.filename: zip_stream.open_member(file, x).read() for x in zip_stream.members(file)}
    assert found == FILES
