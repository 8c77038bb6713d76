"""Draws characters from Debian's font packages. A character is an identity, and each of its images another typeface.

python -m benchmarks.training.glyphs {hangul,han} FOLDER [--identities N]

writes the image folders FOLDER/train, FOLDER/val and FOLDER/test, which share no character.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

FONT_FOLDER = Path("/usr/share/fonts")
SIDE, MARGIN, TYPEFACES_EACH = 32, 0.05, 4
_DRAWN_SIDE = 64
_NOT_A_CHARACTER = "\uffff"  # every font draws its sign for a missing glyph


@dataclass(frozen=True)
class Script:
    characters: range
    packages: str
    typefaces: str
    train: int  # identities
    val: int
    test: int


HANGUL = Script(
    range(0xAC00, 0xD7A4),
    "fonts-baekmuk fonts-lexi-gulim fonts-lexi-saebom fonts-nanum fonts-nanum-extra fonts-unfonts-core "
    "fonts-unfonts-extra",
    "batang dotum gulim hline LexiGulim LexiSaebomR NanumBarunpenB NanumBarunpenR NanumBrush NanumGothic "
    "NanumGothicExtraBold NanumMyeongjo NanumMyeongjoExtraBold NanumPen UnDinaru UnGraphic UnGungseo UnPilgi "
    "UnJamoBatang UnJamoNovel UnJamoSora UnPen UnPilgia UnShinmun UnTaza UnVada UnYetgul",
    train=6000,
    val=2172,
    test=3000,
)


HAN = Script(
    range(0x4E00, 0xA000),
    "fonts-arphic-ukai fonts-arphic-uming fonts-cwtex-fs fonts-cwtex-yen fonts-ipafont-gothic fonts-ipafont-mincho "
    "fonts-kouzan-mouhitsu fonts-seto fonts-wqy-microhei fonts-wqy-zenhei",
    "ukai uming cwfs cwyen ipag ipam kouzan-mouhitsu setofont wqy-microhei wqy-zenhei",
    train=3000,
    val=1000,
    test=3000,
)
SCRIPTS = {"hangul": HANGUL, "han": HAN}


def draw_splits(script: Script) -> list[np.ndarray]:
    """Training, validation and test characters, each as (characters, TYPEFACES_EACH, SIDE, SIDE) grey levels."""
    ends = np.cumsum([script.train, script.val, script.test])
    return np.split(np.array(list(islice(_characters(script), ends[-1]))), ends[:-1])


def _characters(script: Script) -> Iterator[list[np.ndarray]]:
    """In a fixed random order, and without those that too few typefaces have."""
    fonts = [_font(name, script) for name in script.typefaces.split()]
    missing = [_ink(_NOT_A_CHARACTER, font) for font in fonts]
    rng = np.random.default_rng(0)
    for code in rng.permutation(script.characters):
        glyphs = []
        for typeface in rng.permutation(len(fonts)):
            ink = _ink(chr(code), fonts[typeface])
            if ink and ink != missing[typeface]:
                glyphs.append(_framed(ink))
            if len(glyphs) == TYPEFACES_EACH:
                yield glyphs
                break


def _font(name: str, script: Script) -> ImageFont.FreeTypeFont:
    for file in FONT_FOLDER.rglob(f"{name}.tt[fc]"):
        return ImageFont.truetype(file, _DRAWN_SIDE, layout_engine=ImageFont.Layout.BASIC)
    raise SystemExit(f"The typeface {name} is not in {FONT_FOLDER}. Run: apt-get install {script.packages}")


def _ink(character: str, font: ImageFont.FreeTypeFont) -> Image.Image | None:
    """White on black and cropped to the ink, or None for a blank."""
    canvas = Image.new("L", (2 * _DRAWN_SIDE, 2 * _DRAWN_SIDE))
    ImageDraw.Draw(canvas).text((_DRAWN_SIDE, _DRAWN_SIDE), character, 255, font, anchor="mm")
    box = canvas.getbbox()
    return canvas.crop(box) if box else None


def _framed(ink: Image.Image) -> np.ndarray:
    side = round(max(ink.size) * (1 + 2 * MARGIN))
    square = Image.new("L", (side, side))
    square.paste(ink, ((side - ink.width) // 2, (side - ink.height) // 2))
    return np.asarray(ImageOps.invert(square).resize((SIDE, SIDE), Image.Resampling.LANCZOS))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("script", choices=SCRIPTS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--identities", type=int, help="to train on, if not all")
    arguments = parser.parse_args()
    train, val, test = draw_splits(SCRIPTS[arguments.script])
    for split, characters in {"train": train[: arguments.identities], "val": val, "test": test}.items():
        for number, glyphs in enumerate(characters):
            (folder := arguments.folder / split / f"{split}-{number:04}").mkdir(parents=True)
            for typeface, glyph in enumerate(glyphs):
                Image.fromarray(glyph).save(folder / f"{typeface}.png")


if __name__ == "__main__":
    main()
