"""The spectrum in which a cut-off is looked for."""

import numpy as np
import pytest

from corpuslint.probes.bandwidth import _mean_power


@pytest.mark.parametrize("size", [256, 512, 1024])
def test_the_spectrum_of_white_noise_is_its_variance(size):
    frames = np.random.default_rng(0).normal(0, 3000, (16, 8, size)).astype(np.float32)
    assert _mean_power(frames).mean() == pytest.approx(3000**2, rel=0.03)
