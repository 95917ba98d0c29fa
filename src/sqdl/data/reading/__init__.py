"""Read a user's file, frame or list into chunks of posts."""

from sqdl.data.reading.options import ReadOptions
from sqdl.data.reading.periods import period_start
from sqdl.data.reading.reader import MAX_POST_CHARS, PostReader, SeenPosts
from sqdl.data.reading.sources import expand_paths, read_table
from sqdl.data.reading.tally import Tally

__all__ = [
    "MAX_POST_CHARS",
    "PostReader",
    "ReadOptions",
    "SeenPosts",
    "Tally",
    "expand_paths",
    "period_start",
    "read_table",
]
