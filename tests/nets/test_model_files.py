"""Model files and their export, on weights made by a formula so that nothing has to be trained."""

import json
import zlib
from dataclasses import replace
from functools import cache

import flax.linen as nn
import jax
import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import radarnets as rn
from radarnets.deploy.classifier import Network
from radarnets.deploy.metadata import sealed
from radarnets.deploy.weights import probe
from radarnets.results.fusion import RULES
from radarnets.training.framing import axes_of, framing
from radarnets.training.programs import Programs

FIELDS = {
    "MDSCNet": {"n_classes": 3, "blocks": 2, "residual": True},
    "SERCNet": {"n_classes": 3, "widths": [8, 8]},
}
# What release 0.1 answers from the files below. Never update these: old files must keep working.
ANSWERS = {"MDSCNet": [0.91647, 0.00432, 0.07921], "SERCNet": [0.08887, 0.38626, 0.52488]}


def by_formula(module, shape):
    """Flat weights that depend on their names, with batch norms that do something."""
    tensors = {}
    start = jax.eval_shape(module.init, jax.random.key(0), np.zeros((1, *shape), np.float32))
    for where, leaf in jax.tree.leaves_with_path(start):
        name = "/".join(part.key for part in where)
        wave = np.sin(zlib.crc32(name.encode()) + np.arange(leaf.size) ** 2.0).reshape(leaf.shape)
        if name.endswith("kernel"):
            wave *= 2 / np.sqrt(leaf.size / leaf.shape[-1])
        else:
            wave = wave / 4 + name.endswith(("var", "scale"))
        tensors[name] = wave.astype(np.float32)
    return tensors, start


@cache
def version_1(name):
    """A file as format 1 lays it out, written without save_model."""
    fields = {k: tuple(v) if isinstance(v, list) else v for k, v in FIELDS[name].items()}
    weights, _ = by_formula(getattr(rn, name)(**fields), (12, 10, 3))
    tensors = {f"photo/variables/{key}": value for key, value in weights.items()}
    tensors["photo/rows"] = np.eye(12, 16, 2, dtype=np.float32)
    tensors["photo/columns"] = np.eye(10, 16, 1, dtype=np.float32)
    metadata = {
        "classes": ["fall", "sit", "walk"],
        "views": ["photo"],
        "image_shape": [16, 16, 1],
        "fusion": "product",
        "validation_accuracy": {"photo": None},
        "weight": {"photo": 1.0},
        "settings": {"size": 16, "views": ["photo"], "grid": None, "window": None, "hop": None},
        "reach": [],
        "shortest": 0.0,
        "simulated": False,
        "recipe": {"forgotten_since": 1},
        "network": {
            "module": name,
            "fields": FIELDS[name],
            "coordinates": True,
            "temperature": 0.7,
        },
        "radarnets_format_version": 1,
    }
    metadata["settings"]["version"] = 1
    text = {key: json.dumps(value) for key, value in metadata.items()}
    return sealed(
        safetensors.numpy.save(tensors, text | {"checksum": "radarnets-sha256:" + "0" * 64})
    )


@pytest.fixture(scope="module", params=FIELDS)
def files(request, tmp_path_factory):
    """A loaded model, and its two files."""
    stored = tmp_path_factory.mktemp("model") / "model.safetensors"
    stored.write_bytes(version_1(request.param))
    model = rn.load_model(stored)
    rn.export(model, stored.with_suffix(".onnx"))
    return model, stored, stored.with_suffix(".onnx")


def classifier(module, views=("a",), shape=(8, 8, 1), recipe=rn.RECIPES["paper"], **changes):
    matrices = {view: framing(recipe, axes_of(view), shape) for view in views}
    seen = *map(len, matrices[views[0]]), shape[2] + 2 * recipe.coordinates
    weights, start = by_formula(module, seen)
    networks = {
        view: Network(
            jax.tree.unflatten(
                jax.tree.structure(start), [w * (1 - index / 8) for w in weights.values()]
            ),
            *matrices[view],
        )
        for index, view in enumerate(views)
    }
    made = rn.Classifier(
        classes=(0, 1, 2),
        views=views,
        image_shape=shape,
        fusion="product",
        validation_accuracy=dict(zip(views, (0.9, 0.5, 0.7), strict=False)),
        weight=dict(zip(views, (0.8, 0.1, 0.4), strict=False)),
        module=module,
        networks=networks,
        coordinates=recipe.coordinates,
        temperature=recipe.temperature,
    )
    return replace(made, **changes)


def noise(model, samples):
    shape = samples, len(model.views), *model.image_shape
    rng = np.random.default_rng(samples)
    return (rng.random(shape) * rng.random((*shape[:2], 1, 1, 1))).astype(np.float32)


class Own(nn.Module):
    width: int = 4
    activation: object = nn.gelu

    @nn.compact
    def __call__(self, images, train=False):
        x = nn.BatchNorm(not train)(nn.Conv(self.width, (3, 3), strides=2)(images))
        x = nn.avg_pool(self.activation(x), (2, 2), (2, 2))
        return nn.Dense(3)(x.reshape(len(x), -1))


def test_a_version_1_file_gives_the_answers_that_it_always_gave(files):
    model, _, _ = files
    expected = ANSWERS[type(model.module).__name__]
    np.testing.assert_allclose(model.probabilities(probe(model))[2], expected, atol=1e-4)


def test_saving_again_gives_the_same_bytes(files, tmp_path):
    rn.save_model(files[0], tmp_path / "first")
    rn.save_model(rn.load_model(tmp_path / "first"), tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_onnx_matches_flax_at_any_batch_size(files):
    model, _, path = files
    exported, images = rn.load_model(path), noise(model, 9)
    expected = model.probabilities(images)
    assert np.ptp(expected, axis=0).max() > 0.01
    for count in (0, 1, 9):
        np.testing.assert_allclose(
            exported.probabilities(images[:count]), expected[:count], atol=1e-5
        )
    assert (exported.classes, exported.study_settings) == (model.classes, model.study_settings)


def test_onnx_is_valid_and_has_its_norms_folded(files):
    graph = onnx.load(files[2])
    onnx.checker.check_model(graph, full_check=True)
    convolved = {node.output[0] for node in graph.graph.node if node.op_type == "Conv"}
    constants = {tensor.name for tensor in graph.graph.initializer}
    after = [node for node in graph.graph.node if convolved.intersection(node.input)]
    assert all(node.op_type == "Conv" or constants.isdisjoint(node.input) for node in after)
    assert "BatchNormalization" not in {node.op_type for node in graph.graph.node}


@given(st.data())
def test_any_damage_is_refused(files, data):
    original = data.draw(st.sampled_from(files[1:]))
    content, path = bytearray(original.read_bytes()), original.with_stem("damaged")
    place = data.draw(st.integers(0, len(content) - 1))
    content[place] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content[: data.draw(st.sampled_from([None, place]))])
    with pytest.raises(ValueError, match=r"damaged\.\w+ .*(damaged|version)"):
        rn.load_model(path)


def test_newer_and_foreign_files_are_refused(tmp_path):
    path, tensors = tmp_path / "model", {"weight": np.ones(3)}
    path.write_bytes(safetensors.numpy.save(tensors, {"radarnets_format_version": "2"}))
    with pytest.raises(ValueError, match=r"version 2.*upgrade"):
        rn.load_model(path)
    path.write_bytes(safetensors.numpy.save(tensors))
    with pytest.raises(ValueError, match="not a model file"):
        rn.load_model(path)


def test_a_classifier_sees_what_training_saw(small, tmp_path):
    recipe = replace(rn.Recipe(), temperature=0.5)
    model = classifier(small, ("doppler_time",), recipe=recipe)
    images, variables = noise(model, 20), model.networks["doppler_time"].variables
    expected = Programs(small, recipe, 3).predict(variables, axes_of("doppler_time"), images[:, 0])
    rn.export(model, tmp_path / "model.onnx")
    for either in (model, rn.load_model(tmp_path / "model.onnx")):
        np.testing.assert_allclose(either.probabilities(images), expected, atol=1e-5)


@pytest.mark.parametrize("rule", RULES)
def test_the_graph_itself_fuses_views_in_colour(rule, tmp_path):
    views = "range_time", "doppler_time", "photo"
    model = classifier(Own(), views, (8, 8, 3), rn.Recipe(), fusion=rule)
    rn.export(model, tmp_path / "model.onnx")
    images = noise(model, 15)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    fused, by_view = session.run(None, {"images": images})
    np.testing.assert_allclose(by_view, model.by_view(images), atol=1e-5)
    np.testing.assert_allclose(fused, model.probabilities(images), atol=1e-5)


def test_your_own_module_has_to_be_passed_again(tmp_path):
    model, path = classifier(Own()), tmp_path / "own.safetensors"
    rn.save_model(model, path)
    loaded, images = rn.load_model(path, module=Own()), noise(model, 2)
    assert loaded.classes == (0, 1, 2)
    np.testing.assert_array_equal(loaded.probabilities(images), model.probabilities(images))
    for module, message in [
        (None, r"module=Own\(...\)"),
        (Own(width=5), "has no a/variables/.* of shape"),
        (Own(activation=nn.tanh), "other answers"),
    ]:
        with pytest.raises(ValueError, match=message):
            rn.load_model(path, module=module)


def test_what_onnx_cannot_hold_is_named_and_leaves_no_file(tmp_path):
    with pytest.raises(ValueError, match="'atan2', which cannot be exported"):
        rn.export(classifier(Own(activation=lambda x: jax.lax.atan2(x, x))), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_int8_mdscnet_fits_in_120_kb(tmp_path):
    model = classifier(rn.MDSCNet(3), ("doppler_time",), (80, 80, 1), rn.Recipe())
    images, path = noise(model, 8), tmp_path / "int8.onnx"
    study = xr.DataArray(images[..., 0], {"view": ["doppler_time"]}, ("sample", "view", "y", "x"))
    report = rn.export(model, path, int8=study)
    assert report["bytes"] == path.stat().st_size <= 120_000
    assert (report["samples"], report["labelled"]) == (8, 0)
