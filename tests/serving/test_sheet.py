import struct
import zlib
from itertools import islice

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from serving import UserError
from serving.formats.pictures import picture
from serving.formats.pictures.sheet import parse_sheet
from serving.formats.sources import read_puzzles
from tests.serving.sheets import boxed, encoded, lettered, misplacement, panels, plotted, ruled


def decode(data, source):
    return picture.decode(data, source).grey


def cut(data):
    puzzle = parse_sheet(data, "sheet")
    assert (puzzle.source, puzzle.answer, puzzle.context.shape) == ("sheet", None, (8, 160, 160))
    assert puzzle.context.dtype == puzzle.candidates.dtype == np.uint8
    return np.concatenate([puzzle.context, puzzle.candidates])


def assert_refused(data, words, read=parse_sheet):
    with pytest.raises(UserError, match=rf"^sheet: [^\n]*{words}[^\n]*; [^\n]+$"):
        read(data, "sheet")


@pytest.mark.parametrize(
    "make",
    [
        plotted,
        boxed,
        lambda tiles: boxed(tiles, beside=True),
        lambda tiles: boxed(tiles, page=200, frame=0),
        lambda tiles: boxed(tiles, page=90, frame=1),
        lambda tiles: ImageOps.expand(ImageOps.expand(boxed(tiles), 3), 20, 255),
        lambda tiles: ImageOps.expand(boxed(tiles), 50, 30),
        lettered,
    ],
    ids=["plot", "frames", "beside", "gaps", "dark page", "border", "dark surround", "inset"],
)
def test_an_unscaled_sheet_gives_its_panels_exactly(make):
    np.testing.assert_array_equal(cut(encoded(make(panels(1)))), panels(1))


@pytest.mark.parametrize("gap", [255, 0])
def test_only_what_ravens_dividers_cover_is_lost(gap):
    found = cut(encoded(ruled(panels(2), gap=gap)))
    np.testing.assert_array_equal(found[:, 2:-3, 2:-3], panels(2)[:, 2:-3, 2:-3])
    assert abs(found - panels(2).astype(int)).mean() < 0.2


def test_a_table_with_a_frame_and_dividers_that_take_room():
    sheet = boxed(panels(3), step=162)
    ImageDraw.Draw(sheet).rectangle((352, 362, 515, 525), outline=0, width=2)
    np.testing.assert_array_equal(cut(encoded(sheet)), panels(3))


@pytest.mark.parametrize("make", [ruled, lettered, plotted])
@pytest.mark.parametrize(
    ("index", "scale", "kind"),
    [(0, 0.5, "PNG"), (1, 0.73, "JPEG"), (2, 1, "JPEG"), (3, 1.2, "WEBP"), (4, 2, "JPEG")],
)
def test_any_scale_and_format_under_a_title(make, index, scale, kind):
    sheet = ImageOps.expand(make(panels(index)), (13, 70, 41, 9), "white")
    title = "Which panel completes the matrix?"
    ImageDraw.Draw(sheet).text((30, 10), title, "black", ImageFont.load_default(32))
    # Half a pixel of a sheet at half its size is a whole one of a panel.
    assert misplacement(cut(encoded(sheet, kind, scale)), panels(index)) < (
        1.4 if scale < 0.6 else 1.2
    )


@pytest.mark.parametrize(
    "style",
    [{"frame": 6, "step": 180}, {"frame": 1, "step": 163}, {"frame": 0, "page": 244}],
    ids=["thick", "nearly touching", "faint"],
)
@pytest.mark.parametrize("scale", [1, 3])
def test_panels_that_do_not_stand_clear_are_found_by_their_edges(style, scale):
    sheet = boxed(panels(2), **style)
    ImageDraw.Draw(sheet).line((20, 590, 760, 590), 0, 2)
    assert misplacement(cut(encoded(sheet, "PNG", scale)), panels(2)) < 1.2
    assert_refused(encoded(sheet.crop((0, 0, 780, 880)), "PNG", scale), "found no grid")


def test_widely_spaced_candidates():
    sheet = Image.new("L", (1400, 1200), 255)
    sheet.paste(boxed(panels(1)).crop((0, 0, 780, 590)))
    for k, tile in enumerate(panels(1)[8:]):
        sheet.paste(
            ImageOps.expand(Image.fromarray(tile), 2), (30 + k % 4 * 380, 620 + k // 4 * 300)
        )
    np.testing.assert_array_equal(cut(encoded(sheet)), panels(1))


def test_a_ruled_sheet_in_a_viewer_under_a_banner_or_over_framed_candidates():
    sheet = ruled(panels(2))
    bannered, mixed = ImageOps.expand(sheet, (0, 120, 0, 0), 255), boxed(panels(2))
    bannered.paste(40, (0, 0, 640, 100))
    mixed.paste(255, (0, 0, 780, 590))
    mixed.paste(sheet.crop((0, 0, 640, 490)), (20, 20))
    for image in (bannered, mixed, *(ImageOps.expand(sheet, 40, grey) for grey in (0, 200))):
        assert misplacement(cut(encoded(image)), panels(2)) < 1.2


def test_the_measure_sees_a_shift_of_one_pixel():
    tiles = panels(0).copy()
    tiles[5] = np.roll(tiles[5], 1, axis=1)
    assert 1.2 < misplacement(tiles, panels(0)) < 1.6  # The fit overstates it on thin lines.


@pytest.mark.parametrize("make", [ruled, lettered, plotted])
@pytest.mark.parametrize(("rows", "columns"), [([80], []), ([], [80]), ([79, 80], [79, 80])])
def test_lines_within_every_panel_are_not_dividers(make, rows, columns):
    tiles = panels(5).copy()
    tiles[:, rows], tiles[:, :, columns] = 0, 0
    np.testing.assert_array_equal(cut(encoded(make(tiles)))[:, 2:-3, 2:-3], tiles[:, 2:-3, 2:-3])


@pytest.mark.parametrize("count", [2, 6, 12])
def test_other_numbers_of_candidates(count):
    tiles = np.concatenate([panels(0), panels(1)])[: 8 + count]
    np.testing.assert_array_equal(cut(encoded(plotted(tiles))), tiles)
    assert bool(parse_sheet(encoded(plotted(tiles)), "").warnings) == (count < 4)


def test_letters_written_over_the_panels_are_painted_out():
    tiles = panels(5).copy()
    tiles[:, :22], tiles[:, :, 80] = 255, 0
    sheets = (ruled(tiles, letters=letters) for letters in (True, False))
    found, plain = (cut(encoded(sheet)).astype(int) for sheet in sheets)
    np.testing.assert_array_equal(found, plain)


def test_grey_paper_becomes_white():
    sheet = plotted(panels(0)).convert("L").point(lambda grey: round(grey * 0.85))
    assert abs(cut(encoded(sheet)) - panels(0).astype(int)).max() <= 1


def test_what_is_not_one_whole_puzzle_is_refused():
    tiles = panels(0)
    noise = np.random.default_rng(0).integers(0, 256, (400, 300), np.uint8)
    plot, sheet = plotted(tiles), ruled(tiles)
    holed = plot.copy()
    holed.paste("white", (190, 604, 356, 772))
    for image in (
        Image.new("L", (1, 1)),
        Image.new("L", (640, 820), 255),
        Image.fromarray(noise),
        Image.fromarray(tiles[0]),
        plotted(tiles, copies=2),
        Image.fromarray(np.hstack([ImageOps.expand(sheet, 20, 255)] * 2)),
        holed,
        *(plot.crop((0, 0, plot.width, height)) for height in (600, 850, 930)),
        *(sheet.crop((0, 0, sheet.width, height)) for height in (490, 700, 780)),
        sheet.resize((640, 700)),
        sheet.resize((128, 164), Image.Resampling.LANCZOS),
    ):
        assert_refused(encoded(image), "found no grid")
    assert_refused(encoded(plot.crop((0, 0, plot.width, 600))), "candidates beside the 3 x 3")
    assert_refused(encoded(plotted(tiles, copies=2)), "several")


def test_a_grid_that_is_no_puzzle_is_refused():
    assert_refused(encoded(ruled(np.full((16, 160, 160), 255, np.uint8))), "blank")
    assert_refused(encoded(ImageOps.mirror(plotted(panels(0)))), "one empty cell")


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_question_mark_tells_which_way_is_up(degrees):
    sheet = plotted(panels(0)).rotate(degrees, expand=True)
    np.testing.assert_array_equal(cut(encoded(sheet)), panels(0))


RAMP = np.arange(256, dtype=np.uint8).reshape(8, 32)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_every_mode_gives_the_same_greys(mode):
    grey = decode(encoded(Image.fromarray(RAMP).convert(mode)), "sheet")
    np.testing.assert_array_equal(grey, RAMP, strict=True)


@pytest.mark.parametrize(
    "suffix", ["gif", "bmp", "tiff", "avif", "jfif", "jp2", "pgm", "tga", "pcx", "qoi", "sgi"]
)
def test_every_still_format_is_read(suffix):
    assert f".{suffix}" in picture.suffixes()
    kind = Image.registered_extensions()[f".{suffix}"]
    data = encoded(
        Image.fromarray(RAMP).convert("RGB"),
        kind,
        **{"quality": 100} if kind != "TIFF" else {"compression": "jpeg"},
    )
    np.testing.assert_allclose(decode(data, "sheet"), RAMP.astype(int), atol=4)


def test_colours_are_weighed_by_brightness():
    assert decode(encoded(Image.new("RGB", (1, 1), "red"), "WEBP", lossless=True), "sheet") == 76
    assert decode(encoded(Image.new("CMYK", (1, 1), (0, 0, 0, 55)), "JPEG"), "sheet") == 200


def test_16_bits_are_scaled_and_transparency_is_white():
    deep = Image.fromarray(RAMP.astype(np.uint16) * 257)
    np.testing.assert_array_equal(decode(encoded(deep), "sheet"), RAMP, strict=True)
    ink = Image.fromarray(np.dstack([0 * RAMP] * 3 + [255 - RAMP]))
    np.testing.assert_array_equal(decode(encoded(ink), "sheet"), RAMP)
    for image, key in ((deep, 7 * 257), (Image.fromarray(RAMP).convert("P"), 7)):
        grey = decode(encoded(image, transparency=key), "sheet")
        np.testing.assert_array_equal(grey, np.where(RAMP == 7, 255, RAMP))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_the_exif_tag_turns_a_picture_upright(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    data = encoded(Image.fromarray(np.rot90(RAMP)), kind, exif=exif, quality=100, lossless=True)
    np.testing.assert_allclose(decode(data, "sheet"), RAMP.astype(int), atol=2)


@pytest.mark.parametrize(
    ("height", "words"), [(10_000, "damaged"), (10_001, "100 megapixels"), (10**6, "megapixels")]
)
def test_the_size_is_refused_from_the_header(height, words):
    data = encoded(Image.new("L", (1, 1)))
    header = b"IHDR" + struct.pack(">II", 10_000, height) + data[24:29]
    data = data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:-16]
    assert_refused(data, words, decode)


def test_damaged_and_foreign_bytes_are_refused():
    image = Image.fromarray(panels(0)[0])
    for data, words in [
        (b"", "empty"),
        (b"text", "not a readable picture"),
        (b"\0\0\0\x18ftypheic" + bytes(40), "HEIC"),
        (encoded(image, "PDF"), "PDF"),
        (encoded(image, "EPS"), "PostScript"),
        (b'<?xml version="1.0"?>\n<svg></svg>', "SVG"),
    ]:
        assert_refused(data, words, decode)
    for kind in ("PNG", "JPEG", "WEBP"):
        data = encoded(image, kind)
        assert_refused(data[: len(data) // 2], "damaged", decode)
    flipped = bytearray(encoded(image))
    flipped[-30] ^= 1
    assert_refused(bytes(flipped), "damaged", decode)


def test_outside_sheets(reference):
    """Their 160 px panels are inset by 30 px in their cells."""
    files = sorted((reference / "sheets").glob("*.jpg"))
    assert len(files) == 35
    corners = [(140 + k % 3 * 220, 30 + k // 3 * 220) for k in range(8)]
    corners += [(30 + k % 4 * 220, 710 + k // 4 * 220) for k in range(8)]
    for index, file in enumerate(files):
        with Image.open(file) as image:
            grey = image.convert("L")
        tiles = np.stack([grey.crop((x, y, x + 160, y + 160)) for x, y in corners])
        np.testing.assert_array_equal(cut(file.read_bytes()), tiles, file.name)
        if index % 5 == 0:
            data = encoded(grey, "JPEG", (0.6, 1.3)[index % 2])
            assert misplacement(cut(data), tiles) < 1.2, file.name


def test_official_raven_panels(reference):
    puzzles = {p.layout: p for p in islice(read_puzzles(reference / "i-raven.tar.gz"), 1000)}
    assert len(puzzles) == 7
    for layout, puzzle in puzzles.items():
        tiles = np.concatenate([puzzle.context, puzzle.candidates])
        for make in (ruled, plotted):
            assert misplacement(cut(encoded(make(tiles), "JPEG", 0.8)), tiles) < 1.2, layout
