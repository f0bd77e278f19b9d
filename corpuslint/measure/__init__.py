"""Opening audio and features. Runs in the decoder child; knows no rules or thresholds."""
