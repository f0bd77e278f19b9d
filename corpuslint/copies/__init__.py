"""Finding altered copies: a search among fingerprints, and a comparison of the audio. It opens no files."""
