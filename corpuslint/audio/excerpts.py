"""Decoding only the part of a recording that is to be played. That says nothing about the rest of it."""

import contextlib

from corpuslint.audio.containers.header import Header
from corpuslint.audio.convert import Converter
from corpuslint.audio.decoders import DecodeError, PcmDecoder
from corpuslint.audio.recording import (
    Decoded,
    Decoder,
    S,
    SinkMaker,
    decode,
    opened_decoders,
    route,
    source_span,
)
from corpuslint.schema.locations import View
from corpuslint.storage.blob import Blob

_LEAD_SECONDS = 1  # after a seek, a lossy decoder needs some frames to give the same samples


def decode_excerpts(
    blob: Blob, header: Header, views: tuple[View, ...], make_sink: SinkMaker[S]
) -> Decoded[S]:
    """Seeks to the first view and stops after the last. What may be damaged is decoded as in a check."""
    if not header.damage:
        pcm = PcmDecoder(blob.part(header.start), header) if header.pcm else None
        if decoder := pcm or next(opened_decoders(blob, header, []), None):
            with contextlib.suppress(DecodeError):
                if decoded := _inside(decoder, blob, views, make_sink):
                    return decoded
    return decode(blob, header, views, make_sink)


def _inside(
    decoder: PcmDecoder | Decoder, blob: Blob, views: tuple[View, ...], make_sink: SinkMaker[S]
) -> Decoded[S] | None:
    """Gives up if a view passes the decoder's end, where another decoder may find more."""
    header = decoder.header
    firsts, lasts, _ = zip(*(source_span(header, view) for view in views), strict=True)
    if (stop := max(lasts)) > (header.samples or decoder.estimate or 0):
        return None
    start = min(firsts) - _LEAD_SECONDS * (header.sample_rate or 0)
    decoded, _ = route(blob, decoder, views, make_sink, decoder.seek(start) if start > 0 else 0, stop)
    return decoded if decoded.samples >= stop else None


class Excerpter(Converter):
    decode = staticmethod(decode_excerpts)
