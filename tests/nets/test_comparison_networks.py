import os

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

import radarnets as rn
from radarnets.layers import Norm
from radarnets.models import LINE_UPS, MODELS

# For 1,000 classes of 224x224 colour images: torchvision's counts, and Keras's for Xception.
PUBLISHED = {
    "densenet121": 7_978_856,
    "mobilenetv3_large": 5_483_032,
    "mobilenetv3_small": 2_542_856,
    "resnet18": 11_689_512,
    "resnet50": 25_557_032,
    "resnext50": 25_028_904,
    "shufflenetv2": 2_278_604,
    "vit": 86_567_656,
    "xception": 22_855_952,
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_parameters_are_the_published_ones(name):
    images = jax.ShapeDtypeStruct((2, 224, 224, 3), np.float32)
    logits, variables = jax.eval_shape(
        rn.build(name, 1000).init_with_output, jax.random.key(0), images
    )
    assert logits.shape == (2, 1000)
    assert sum(leaf.size for leaf in jax.tree.leaves(variables["params"])) == PUBLISHED[name]


@pytest.mark.skipif(not os.environ.get("RADAR_SLOW_TESTS"), reason="set RADAR_SLOW_TESTS=1")
@pytest.mark.parametrize("name", MODELS)
def test_every_network_learns_in_the_engine(name, make_study):
    study = make_study(takes=(8,)).isel(y=np.arange(45) // 5, x=np.arange(37) // 5)
    recipe = rn.Recipe(
        epochs=30, min_steps=0, batch_size=12, learning_rate=1e-4 if name == "vit" else 1e-3
    )
    classifier = rn.fit(study, name, recipe=recipe, progress=False)
    assert rn.scores(rn.predict(classifier, study))["accuracy"] > 0.9


def test_grouped_convolution_and_its_gradients_match_xla():
    x = np.random.default_rng(0).standard_normal((2, 5, 6, 16), np.float32)
    ours = rn.Conv(24, size=3, stride=2, groups=4, norm=False, relu=False)
    theirs = nn.Conv(24, (3, 3), 2, 1, feature_group_count=4)
    variables = theirs.init(jax.random.key(0), x)
    gradients = [
        jax.jit(jax.grad(lambda v, x, f=f: optax.l2_loss(f(v, x)).sum(), (0, 1)))(variables, x)
        for f in (lambda v, x: ours.apply(v, x).resolve(), theirs.apply)
    ]
    for actual, expected in zip(*map(jax.tree.leaves, gradients), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_norm_matches_flax():
    x = 3 * np.random.default_rng(0).random((2, 5, 6, 4), np.float32)
    theirs = nn.BatchNorm(False)
    variables = theirs.init(jax.random.key(0), x)
    ours = Norm().apply(variables, x, True, mutable="batch_stats")[0].resolve()
    np.testing.assert_allclose(
        ours, nn.relu(theirs.apply(variables, x, mutable="batch_stats")[0]), atol=1e-5
    )


def test_names():
    assert len({rn.build(name, 5) for name in LINE_UPS["ablation"]}) == 12
    assert {*LINE_UPS["mdscnet_paper"], *LINE_UPS["sercnet_paper"]} == set(MODELS)
    for wrong in ("mdscnet:depth=3", "mdscnet:3"):
        with pytest.raises(ValueError, match="fields are given as"):
            rn.build(wrong, 5)
