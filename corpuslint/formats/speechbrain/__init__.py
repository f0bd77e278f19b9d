"""SpeechBrain's manifests, with a placeholder for the root, and with spans in samples."""
