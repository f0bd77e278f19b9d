"""What the writers of all formats share: the edits that they apply, their base classes, and the disk."""
