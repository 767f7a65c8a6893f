"""Right backward rules, written as people write them: many cancel or saturate inside.

Each is a function of a (3, 4) array that returns its result and the gradient for a given g.
"""

import numpy as np
from scipy.special import digamma, erf, expit, gammaln, logsumexp

_rng = np.random.default_rng(0)
W, KEYS, VALUES = _rng.standard_normal((3, 4, 4))
TARGET = _rng.standard_normal((3, 4))
ONE_HOT = np.eye(4)[[2, 0, 3]]
SMOOTHED = 0.9 * ONE_HOT + 0.025
SIGNS = 2 * ONE_HOT - 1
CAUSAL = np.where(np.tri(3, dtype=bool), 0, -1e9)
C = (2 / np.pi) ** 0.5


def total(x, axis=-1):
    return x.sum(axis, keepdims=True)


def mean(x, axis=-1):
    return x.mean(axis, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softplus(x):
    return np.log(1 + np.exp(x))


def probabilities(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / total(e)


def gelu_tanh_slope(x):
    t = np.tanh(C * (x + 0.044715 * x**3))
    return 0.5 * (1 + t) + 0.5 * x * (1 - t**2) * C * (1 + 3 * 0.044715 * x**2)


def gelu(x):
    return x * (1 + erf(x / 2**0.5)) / 2


def gelu_slope(x):
    return (1 + erf(x / 2**0.5)) / 2 + x * np.exp(-(x**2) / 2) / (2 * np.pi) ** 0.5


def mish_slope(x):
    t = np.tanh(softplus(x))
    return t + x * (1 - t**2) * sigmoid(x)


# A function of each element, and its derivative.
ELEMENTWISE = {
    "gelu": (gelu, gelu_slope),
    "gelu, tanh": (lambda x: 0.5 * x * (1 + np.tanh(C * (x + 0.044715 * x**3))), gelu_tanh_slope),
    "quick gelu": (
        lambda x: x * sigmoid(1.702 * x),
        lambda x: (s := sigmoid(1.702 * x)) + 1.702 * x * s * (1 - s),
    ),
    "silu": (lambda x: x * sigmoid(x), lambda x: sigmoid(x) * (1 + x * (1 - sigmoid(x)))),
    "mish": (lambda x: x * np.tanh(softplus(x)), mish_slope),
    "softplus": (softplus, sigmoid),
    "logistic loss": (lambda x: np.logaddexp(0, -x), lambda x: sigmoid(x) - 1),
    "sigmoid's tail": (lambda x: expit(-x), lambda x: -sigmoid(x) * (1 - sigmoid(x))),
    "log sigmoid": (lambda x: np.log(sigmoid(x)), lambda x: 1 - sigmoid(x)),
    "sigmoid": (sigmoid, lambda x: sigmoid(x) * (1 - sigmoid(x))),
    "sigmoid by tanh": (lambda x: (1 + np.tanh(x / 2)) / 2, lambda x: expit(x) * expit(-x)),
    "tanh": (np.tanh, lambda x: 1 - np.tanh(x) ** 2),
    "tanh by sigmoid": (lambda x: 2 * sigmoid(2 * x) - 1, lambda x: np.cosh(x) ** -2),
    "tanh shrink": (lambda x: x - np.tanh(x), lambda x: np.tanh(x) ** 2),
    "elu": (lambda x: np.where(x > 0, x, np.exp(x) - 1), lambda x: np.where(x > 0, 1, np.exp(x))),
    "leaky relu": (lambda x: np.maximum(x, 0.01 * x), lambda x: np.where(x > 0, 1, 0.01)),
    "hard swish": (
        lambda x: x * np.clip(x + 3, 0, 6) / 6,
        lambda x: np.where(abs(x) < 3, x / 3 + 0.5, x > 0),
    ),
    "softsign": (lambda x: x / (1 + abs(x)), lambda x: (1 + abs(x)) ** -2),
    "squareplus": (lambda x: (x + (x**2 + 4) ** 0.5) / 2, lambda x: (1 + x / np.hypot(x, 2)) / 2),
    "snake": (lambda x: x + (1 - np.cos(2 * x)) / 2, lambda x: 1 + np.sin(2 * x)),
    "sinc": (lambda x: np.sin(x) / x, lambda x: (np.cos(x) - np.sin(x) / x) / x),
    "normal survival": (
        lambda x: 1 - (1 + erf(x / 2**0.5)) / 2,
        lambda x: -np.exp(-(x**2) / 2) / (2 * np.pi) ** 0.5,
    ),
    "asinh": (lambda x: np.log(x + np.sqrt(x**2 + 1)), lambda x: (x**2 + 1) ** -0.5),
    "log gamma": (lambda x: gammaln(1 + x**2), lambda x: 2 * x * digamma(1 + x**2)),
    "log cosh": (lambda x: np.log(np.cosh(x)), np.tanh),
    "pseudo-Huber": (lambda x: np.sqrt(1 + x**2) - 1, lambda x: x / np.sqrt(1 + x**2)),
}


def _pointwise(f, slope):
    return lambda x: (f(x), lambda g: g * np.conj(slope(x)))


REAL = {name: _pointwise(*pair) for name, pair in ELEMENTWISE.items()}
COMPLEX = {
    "exp(z) - 1": _pointwise(lambda z: np.exp(z) - 1, np.exp),
    "1 - cos(z)": _pointwise(lambda z: 1 - np.cos(z), np.sin),
    "tanh(z)": _pointwise(np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "log(1 + z)": _pointwise(lambda z: np.log(1 + z), lambda z: 1 / (1 + z)),
    "power": lambda z: (abs(z) ** 2, lambda g: 2 * g * z),
    "phase": lambda z: (u := z / abs(z), lambda g: (g - u * (g * u.conj()).real) / abs(z)),
    "fft": lambda z: (np.fft.fft(z), lambda g: 4 * np.fft.ifft(g)),
}


def real(rule):
    REAL[rule.__name__] = rule
    return rule


@real
def mean_squared_error(x):
    return np.mean((x - TARGET) ** 2), lambda g: g * 2 * (x - TARGET) / x.size


@real
def huber(x):
    d = x - TARGET
    return np.where(abs(d) < 1, d**2 / 2, abs(d) - 0.5).sum(), lambda g: g * np.clip(d, -1, 1)


@real
def squared_hinge(x):
    margin = np.maximum(1 - SIGNS * x, 0)
    return np.sum(margin**2), lambda g: -2 * g * SIGNS * margin


@real
def cross_entropy(x):
    loss = logsumexp(x, -1) - (x * ONE_HOT).sum(-1)
    return loss, lambda g: g[:, None] * (probabilities(x) - ONE_HOT)


@real
def smoothed_cross_entropy(x):
    p = probabilities(x)
    return -np.sum(SMOOTHED * np.log(p)) / 3, lambda g: g * (p - SMOOTHED) / 3


@real
def binary_cross_entropy(x):
    return softplus(x) - ONE_HOT * x, lambda g: g * (sigmoid(x) - ONE_HOT)


@real
def focal(x):
    p = sigmoid(SIGNS * x)
    return -((1 - p) ** 2) * np.log(
        p
    ), lambda g: g * SIGNS * (1 - p) ** 2 * (2 * p * np.log(p) + p - 1)


@real
def dice(x):
    p = sigmoid(x)
    both, either = 2 * np.sum(p * ONE_HOT) + 1, p.sum() + ONE_HOT.sum() + 1
    return 1 - both / either, lambda g: g * (both - 2 * ONE_HOT * either) / either**2 * p * (1 - p)


@real
def entropy(x):
    log_p = x - logsumexp(x, -1, keepdims=True)
    h = -total(np.exp(log_p) * log_p)
    return h, lambda g: -g * np.exp(log_p) * (log_p + h)


@real
def gaussian_kl(log_variance):
    kl = -0.5 * (1 + log_variance - np.exp(log_variance))
    return kl, lambda g: 0.5 * g * (np.exp(log_variance) - 1)


@real
def cosine_distance(x):
    unit, length = TARGET / total(TARGET**2) ** 0.5, total(x**2) ** 0.5
    cosine = total(x * unit) / length
    return 1 - cosine, lambda g: -g * (unit - cosine * x / length) / length


@real
def squared_distances(x):
    d = total(x**2) - 2 * x @ x.T + total(x**2).T
    return d, lambda g: 2 * (total(g + g.T) * x - (g + g.T) @ x)


@real
def one_pass_variance(x):
    return mean((x + 10) ** 2) - mean(x + 10) ** 2, lambda g: g * (x - mean(x)) / 2


@real
def softmax(x):
    p = probabilities(x)
    return p, lambda g: p * (g - total(g * p))


@real
def log_softmax(x):
    y = x - logsumexp(x, -1, keepdims=True)
    return y, lambda g: g - np.exp(y) * total(g)


@real
def layer_norm(x, axis=-1):
    centred = x - mean(x, axis)
    scale = (mean(centred**2, axis) + 1e-5) ** -0.5
    y = centred * scale
    return y, lambda g: scale * (g - mean(g, axis) - y * mean(g * y, axis))


@real
def batch_norm(x):
    return layer_norm(x, axis=0)


@real
def rms_norm(x):
    scale = (mean(x**2) + 1e-6) ** -0.5
    return x * scale * W[0], lambda g: scale * (g * W[0] - x * scale**2 * mean(g * W[0] * x))


@real
def unit_length(x):
    length = total(x**2) ** 0.5
    return x / length, lambda g: g / length - x * total(g * x) / length**3


@real
def attention(queries):
    p, through_softmax = softmax(queries @ KEYS.T / 2)
    return p @ VALUES, lambda g: through_softmax(g @ VALUES.T) @ KEYS / 2


@real
def causal_self_attention(x):
    p, through_softmax = softmax(x @ W @ x.T / 2 + CAUSAL)

    def backward(g):
        scores = through_softmax(g @ x.T) / 2
        return p.T @ g + scores @ x @ W.T + scores.T @ x @ W

    return p @ x, backward


@real
def geglu(x):
    gate = x @ KEYS
    return x @ W * gelu(
        gate
    ), lambda g: g * gelu(gate) @ W.T + (g * (x @ W) * gelu_slope(gate) @ KEYS.T)


@real
def feed_forward(x):
    return gelu(x @ W) @ VALUES, lambda g: g @ VALUES.T * gelu_slope(x @ W) @ W.T
