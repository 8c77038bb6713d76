"""The largest input that is read. Anything past these is refused before the work starts."""

MAX_ROWS = 2_000_000
MAX_TEXT_BYTES = 500_000_000
MAX_WORKBOOK_BYTES = 50_000_000  # compressed; a full sheet of a million labels is about half of this
MAX_PIXELS = 300_000_000
MAX_EMPTY_CELLS = 4_000_000  # around a worksheet's table; each takes 40 bytes to read
