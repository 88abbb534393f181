"""The sizes that kernels are written for, and that the plan must allow for."""

ENTRY_BYTES = 8  # an index and a value
LINE = 16  # four-byte values in a cache line
LANES = 64  # classes scored at once: eight AVX registers, enough to hide the latency of an FMA
PANEL_CLASSES = 16 * LANES  # small enough for a panel to stay in the last-level cache
WIDE_PANEL_CLASSES = 2**16  # the most that a list's 16 bits can number
BYTE_LANES = 2 * LANES  # classes that a screen scores at once, from weights of one byte
SCREEN_CLASSES = 2**14  # a row's 16-bit scores against so many stay in the nearest caches

BATCH_ROWS, BATCH_VALUES = 1024, 2**17  # the most that a scan scores at once
SCAN_BYTES = 4 * BATCH_ROWS * PANEL_CLASSES + 16 * BATCH_VALUES

PACK = LINE  # independent classes that are stepped side by side
PACK_COLUMN_BYTES = 4 * PACK + 24  # a line of weights, and a column's place in a few vectors
PACK_ROW_BYTES = 3 * 4 * PACK  # a line of offsets: in the table, as read and as written
