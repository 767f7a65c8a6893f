"""Lesson figures that students point at functions of their own."""

import matplotlib.pyplot as plt
import numpy as np

from opslab.viz.lessons import own_operator


def test_the_left_tail_of_a_wrong_operator_is_drawn_as_wrong():
    def mish(x):
        return x * np.tanh(np.log1p(np.exp(x)))

    forms = {
        "naive": lambda x: x * np.tanh(np.log(1 + np.exp(x))),
        "careful": mish,
        "NaN": lambda x: x * np.nan,
    }
    ax = own_operator.left_tail(forms, exact=mish)
    far_left = [np.interp(50, *line.get_data()) for line in ax.lines[:3]]
    plt.close(ax.figure)
    assert far_left[0] == far_left[2] == 1
    assert far_left[1] < 1e-6
