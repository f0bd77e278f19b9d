"""Timed text: subtitles and annotations that lie beside long recordings. Each cue is a row."""
