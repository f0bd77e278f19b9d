"""The parts of the output that take some work: the rejected rows, the tally, and the summary."""
