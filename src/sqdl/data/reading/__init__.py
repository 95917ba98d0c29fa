"""Read a user's file, frame or list into chunks of posts."""

from sqdl.data.reading.collection import PostCollection
from sqdl.data.reading.folders import expand_paths
from sqdl.data.reading.markup import plain_text
from sqdl.data.reading.options import ReadOptions
from sqdl.data.reading.own_outputs import holds_labels
from sqdl.data.reading.periods import period_start
from sqdl.data.reading.reader import MAX_POST_CHARS, PostReader
from sqdl.data.reading.seen import SeenPosts
from sqdl.data.reading.sources import read_table
from sqdl.data.reading.tally import Tally

__all__ = [
    "MAX_POST_CHARS",
    "PostCollection",
    "PostReader",
    "ReadOptions",
    "SeenPosts",
    "Tally",
    "expand_paths",
    "holds_labels",
    "period_start",
    "plain_text",
    "read_table",
]
