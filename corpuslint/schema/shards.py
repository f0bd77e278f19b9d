"""What one pass over a tar shard finds."""

from typing import Annotated, NamedTuple

GZIPPED = "gzipped"  # the storage of a member of such a shard
TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")
AUDIO_MEMBERS = {
    "wav", "flac", "mp3", "ogg", "opus", "oga", "sph", "m4a", "mp4", "aac", "webm", "aiff", "aif", "wma",
    "amr",
}  # fmt: skip


class Member(NamedTuple):
    """An entry of a tar, or damage between two. In a gzipped shard, places count the unpacked bytes."""

    name: Annotated[str | None, "As stored, but in valid Unicode. Null for damage."] = None
    start: Annotated[int | None, "Where its first header starts."] = None
    offset: Annotated[int | None, "Where its content starts."] = None
    size: Annotated[int | None, "The bytes of its content. Null for a folder, a link or the like."] = None
    content: Annotated[bytes | None, "Kept for what may be text. Of long JSON, the lists are left out."] = (
        None
    )
    damage: Annotated[str | None, "What is wrong with the shard here. Such a member is not whole."] = None
    storage: Annotated[str | None, "That of the `Location` of its content."] = None


def ending_of(name: str) -> str:
    return name.rpartition(".")[2].lower()
