from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from radarnets import plain
from radarnets.cpu import operations as cpu
from radarnets.deferred import Deferred, defer


def random_features(rng, shape, relu):
    values, affine = (
        rng.standard_normal(shape, np.float32),
        rng.standard_normal((2, shape[-1]), np.float32),
    )
    return Deferred(values, affine, relu)


def assert_same(actual, expected):
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-5 * max(np.abs(theirs).max(), 1))


def with_gradients(function):
    def run(*arguments):
        outputs, pull_back = jax.vjp(function, *arguments)
        cotangents = jax.tree.map(
            lambda y: jnp.cos(jnp.arange(y.size, dtype=y.dtype)).reshape(y.shape), outputs
        )
        return outputs, pull_back(cotangents)

    return run


@settings(max_examples=10)
@given(
    batch=st.integers(1, 5),
    height=st.integers(1, 12),
    width=st.integers(1, 17),
    channels=st.sampled_from([1, 3, 16, 20, 48]),
    features=st.sampled_from([None, 5, 16, 40]),
    size=st.sampled_from([1, 3, 5]),
    stride=st.integers(1, 3),
    relu=st.booleans(),
)
@example(batch=4, height=10, width=10, channels=32, features=96, size=1, stride=1, relu=False)
@example(batch=2, height=9, width=14, channels=96, features=None, size=3, stride=1, relu=True)
@example(batch=2, height=11, width=14, channels=128, features=None, size=3, stride=2, relu=True)
@example(batch=1, height=7, width=9, channels=20, features=None, size=5, stride=2, relu=False)
@example(batch=3, height=8, width=13, channels=1, features=16, size=3, stride=2, relu=False)
@example(batch=2, height=5, width=7, channels=48, features=32, size=3, stride=1, relu=True)
@example(batch=2, height=6, width=7, channels=20, features=5, size=1, stride=2, relu=True)
def test_convolution_kernels_match_plain_jax(
    batch, height, width, channels, features, size, stride, relu
):
    rng = np.random.default_rng(0)
    x = random_features(rng, (batch, height, width, channels), relu)
    kernel = rng.standard_normal((size, size, channels, *[features] * bool(features)), np.float32)
    ours, theirs = (
        jax.jit(with_gradients(lambda x, k, ops=ops: ops.convolve(x, k, stride)))(x, kernel)
        for ops in (cpu, plain)
    )
    assert_same(ours, theirs)


@pytest.mark.parametrize(("channels", "stride"), [(3, 1), (20, 1), (32, 2)])
def test_a_plain_array_under_a_pointwise_convolution_and_a_residual(channels, stride):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2, 5, 6, channels), np.float32)
    kernel = rng.standard_normal((1, 1, channels, channels), np.float32)

    def block(ops, x, kernel):
        y, moments = ops.convolve(defer(x), kernel, stride)
        return ops.add(Deferred(y, moments), defer(x[:, ::stride, ::stride]))

    assert_same(*(jax.jit(with_gradients(partial(block, ops)))(x, kernel) for ops in (cpu, plain)))


@pytest.mark.parametrize("name", ["add", "pool"])
@pytest.mark.parametrize(
    ("shape", "relus"),
    [((3, 6, 8, 32), [True]), ((2, 5, 7, 20), [True, False]), ((1, 1, 3, 16), [False, True])],
)
def test_merging_kernels_match_plain_jax(name, shape, relus):
    rng = np.random.default_rng(0)
    terms = [random_features(rng, shape, relu) for relu in relus]
    assert_same(*(jax.jit(with_gradients(getattr(ops, name)))(*terms) for ops in (cpu, plain)))


@pytest.mark.parametrize(("depthwise", "stride"), [(False, 1), (False, 2), (True, 2)])
def test_plain_convolution_matches_xla(depthwise, stride):
    rng = np.random.default_rng(0)
    x = random_features(rng, (2, 8, 9, 4), relu=True)
    kernel = rng.standard_normal((3, 3, 1 if depthwise else 4, 4), np.float32)
    expected = jax.lax.conv_general_dilated(
        np.maximum(x.values * x.affine[0] + x.affine[1], 0),
        kernel,
        (stride, stride),
        [(1, 1), (1, 1)],
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=4 if depthwise else 1,
    )
    y, moments = plain.convolve(x, kernel[:, :, 0] if depthwise else kernel, stride)
    assert_same((y, *moments), (expected, expected.mean((0, 1, 2)), (expected**2).mean((0, 1, 2))))


def test_nested_vmap_with_shared_and_mapped_arguments():
    rng = np.random.default_rng(0)
    x = random_features(rng, (2, 6, 6, 16), relu=True)
    kernels = rng.standard_normal((2, 3, 3, 3, 16, 16), np.float32)

    def run(ops):
        one = with_gradients(lambda x, kernel: ops.convolve(x, kernel, 1))
        return jax.jit(jax.vmap(jax.vmap(lambda kernel: one(x, kernel))))(kernels)

    assert_same(run(cpu), run(plain))


def test_a_nan_is_not_hidden_by_relu():
    x = random_features(np.random.default_rng(0), (1, 4, 4, 16), relu=True)
    x.values[0, 1, 1, 0] = np.nan
    y, _ = cpu.convolve(x, np.ones((1, 1, 16, 16), np.float32), 1)
    assert np.isnan(y).any(-1).sum() == 1
    assert np.isnan(cpu.pool(x)[1][0, 0])
