"""The contract that every network keeps."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

import radarnets as rn

SMALL = [rn.MDSCNet(4, blocks=2), rn.SERCNet(4, widths=(16, 8))]


def shapes_of(module, *image):
    return jax.eval_shape(module.init, jax.random.key(0), jnp.zeros((1, *image)))


def random_variables(module, *image, leading=()):
    rng = np.random.default_rng(0)

    def draw(path, like):
        values = rng.uniform(-0.3, 0.3, (*leading, *like.shape)).astype(np.float32)
        return values + (path[-1].key in ("var", "scale"))

    return jax.tree.map_with_path(draw, shapes_of(module, *image))


@pytest.mark.parametrize(
    ("module", "image", "count"),
    [
        (rn.MDSCNet(n_classes=5, blocks=6, residual=True), (224, 224, 3), 59_557),
        (rn.MDSCNet(5, blocks=2, residual=False), (224, 224, 3), 59_557 - 4 * 7_456),
        (rn.SERCNet(n_classes=6), (80, 80, 1), 337_420),
    ],
)
def test_parameter_count(module, image, count):
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes_of(module, *image)["params"])) == count


@pytest.mark.parametrize("module", SMALL, ids=["mdscnet", "sercnet"])
def test_kernels_match_plain_jax_under_a_users_jit_grad_and_vmap(module):
    images = np.random.default_rng(1).random((4, 13, 18, 3), np.float32)
    variables = random_variables(module, *images.shape[1:], leading=(2,))

    def run(module):
        def loss(variables, images):
            logits, statistics = module.apply(variables, images, train=True, mutable="batch_stats")
            value = optax.softmax_cross_entropy_with_integer_labels(logits, jnp.arange(4)).mean()
            return value, (logits, statistics, module.apply(variables, images))

        return jax.jit(jax.vmap(jax.grad(loss, (0, 1), has_aux=True), (0, None))).lower(
            variables, images
        )

    fused, plain = run(module), run(module.clone(kernels=False))
    if jax.default_backend() == "cpu":
        assert "radarnets" in fused.as_text()
    assert "stablehlo.convolution" not in plain.as_text()  # which vmap would make a grouped one
    (our_gradients, our_values), (gradients, values) = (
        p.compile()(variables, images) for p in (fused, plain)
    )
    for ours, theirs in zip((*our_gradients, *our_values), (*gradients, *values), strict=True):
        ours, theirs = ravel_pytree(ours)[0], ravel_pytree(theirs)[0]
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())


def test_conv_normalises_like_flax():
    images = np.random.default_rng(1).random((4, 6, 7, 3), np.float32)
    variables = random_variables(rn.Conv(8, size=3), 6, 7, 3)
    params, statistics = variables["params"], variables["batch_stats"]
    y = nn.Conv(8, (3, 3), use_bias=False).apply({"params": {"kernel": params["kernel"]}}, images)
    for train in (True, False):
        norm = nn.BatchNorm(not train, momentum=0.9)
        expected, updated = norm.apply(variables, y, mutable="batch_stats")
        ours, our_update = rn.Conv(8, size=3).apply(variables, images, train, mutable="batch_stats")
        np.testing.assert_allclose(ours.resolve(), nn.relu(expected), atol=1e-4)
        for name in statistics:
            np.testing.assert_allclose(
                our_update["batch_stats"][name], updated["batch_stats"][name], atol=1e-6
            )


def test_the_residual_adds_the_input():
    x = np.random.default_rng(1).random((2, 5, 5, 32), np.float32)
    variables = random_variables(rn.EDPBlock(), 5, 5, 32)
    added, bare = (
        jax.jit(rn.EDPBlock(residual=flag).apply)(variables, x) for flag in (True, False)
    )
    np.testing.assert_allclose(added - bare, x, atol=1e-5)


def test_se_block_is_the_gate_and_then_the_maximum():
    x = np.random.default_rng(1).random((2, 4, 4, 16), np.float32)
    variables = random_variables(rn.SEResidualBlock(16), 4, 4, 16)
    params = variables["params"]

    def conv(name, x):
        return (
            rn.Conv(16, size=3)
            .apply({kind: own[name] for kind, own in variables.items()}, x)
            .resolve()
        )

    a = conv("Conv_0", x)
    merged = np.concatenate([x, a + conv("Conv_1", a)], -1)
    hidden = np.maximum(
        merged.mean((1, 2)) @ params["Dense_0"]["kernel"] + params["Dense_0"]["bias"], 0
    )
    gate = jax.nn.sigmoid(hidden @ params["Dense_1"]["kernel"] + params["Dense_1"]["bias"])
    expected = (merged * gate[:, None, None]).reshape(2, 2, 2, 2, 2, 32).max((2, 4))
    np.testing.assert_allclose(
        jax.jit(rn.SEResidualBlock(16).apply)(variables, x), expected, atol=1e-5
    )


def test_wrong_use_is_named():
    with pytest.raises(ValueError, match="blocks is 8"):
        shapes_of(rn.MDSCNet(5, blocks=8), 32, 32, 1)
    with pytest.raises(ValueError, match="batch, height, width, channels"):
        shapes_of(rn.SERCNet(5), 32, 32)
