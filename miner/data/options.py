"""How to read a user's data. Each field is the command-line flag of the same name, with dashes."""

from dataclasses import dataclass, field, replace
from pathlib import Path

DEMO = "demo"
BOX_FORMATS = ("xyxy", "xywh", "cxcywh")


@dataclass(frozen=True)
class DataOptions:
    images: str | None = field(
        default=None, metadata={"help": "folder with a label file's images, if they are not found beside it"}
    )
    boxes: str | None = field(
        default=None, metadata={"help": "file of boxes to crop to, in pixels, with columns Image,x0,y0,x1,y1"}
    )
    box_margin: float = field(
        default=0.05, metadata={"help": "share of a box's width and height that is added on each side"}
    )
    image_column: str | None = field(default=None, metadata={"help": "label file's column of image names"})
    identity_column: str | None = field(default=None, metadata={"help": "label file's column of identities"})
    identity_prefix: bool = field(
        default=False, metadata={"help": "take the identity from the file name, up to its first underscore"}
    )
    split_column: str | None = field(
        default=None, metadata={"help": "label file's column that says train, val or test; none to use no column"}
    )
    box_columns: str | None = field(
        default=None,
        metadata={"help": "the four columns of a box, as A,B,C,D, or the one that holds all four numbers; or none"},
    )
    box_format: str | None = field(
        default=None,
        metadata={
            "help": "a box's numbers: two corners (xyxy), a corner and a size (xywh), or a centre and a size (cxcywh)",
            "choices": BOX_FORMATS,
        },
    )
    query_column: str | None = field(
        default=None, metadata={"help": "label file's column that marks a score's queries (default: is_query)"}
    )
    gallery_column: str | None = field(
        default=None, metadata={"help": "label file's column that marks a score's gallery (default: is_gallery)"}
    )
    view: str | None = field(
        default=None,
        metadata={"help": "column, or regular expression on file names, giving the side shown, such as 'left|right'"},
    )
    encounter: str | None = field(
        default=None,
        metadata={"help": "column, or regular expression on file names, giving the burst or video of each image"},
    )

    def for_source(self, source: str) -> DataOptions:
        """These options for other data. A folder has no columns, and has its images in itself."""
        return self if Path(source).is_file() else replace(self, images=None, image_column=None, identity_column=None)

    def chosen_headings(self) -> list[str]:
        """The columns that are named here, which help to tell a file's header from a title."""
        names = [self.image_column, self.identity_column, self.split_column, *(self.box_columns or "").split(",")]
        return [name for name in names if name and not name.strip().isdecimal() and name.lower() != "none"]


DEFAULT_OPTIONS = DataOptions()
