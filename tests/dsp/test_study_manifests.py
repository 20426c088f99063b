import shutil

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import radardsp as rd

ROWS = [
    ["img/a.png", "01", "walk"],
    ["img/b.png", "01", "fall"],
    ["img/c.png", "NA", "walk"],
    ["img/d.png", "NA", "fall"],
]
CLEAN = "doppler_time,subject,label\n" + "".join(",".join(row) + "\n" for row in ROWS)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def noise(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(12, 20), dtype="u1")).save(path)


@pytest.fixture
def read(tmp_path):
    for seed, (name, *_) in enumerate(ROWS):
        noise(tmp_path / name, seed)

    def read(text, **options):
        (tmp_path / "manifest.csv").write_bytes(text.encode())
        return rd.read_study(tmp_path / "manifest.csv", **{"size": 8, "progress": False} | options)

    return read


def test_columns_are_text_in_manifest_order(read):
    study = read(CLEAN)
    assert study.dims == ("sample", "view", "y", "x")
    assert study.dtype == np.float32
    assert study.view.values.tolist() == ["doppler_time"]
    found = np.stack([study.recording, study.subject, study.label], axis=1)
    assert found.tolist() == ROWS
    assert "simulated" not in study.attrs


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n\n,,,,\n"),
        "\ufeff" + CLEAN,
        "Falls, spring; label check\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";") + "# the end",
        CLEAN.replace("doppler_time,subject,label", '"Doppler Time","SUBJECT", "Label"'),
        "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
        CLEAN.replace("img/c", "doppler_time,subject,label\nimg/c"),
    ],
)
def test_spreadsheet_variants_give_the_same_study(read, text):
    xr.testing.assert_identical(read(text), read(CLEAN))


def test_paths_typed_on_windows_may_differ_in_case(read):
    np.testing.assert_array_equal(read(CLEAN.replace("img/a.png", "IMG/A.PNG")), read(CLEAN))


def test_labels_and_subjects_that_differ_in_case_are_one(read):
    with pytest.warns(UserWarning, match="'Walk' as 'walk'|'na' as 'NA'"):
        study = read(CLEAN.replace("NA,walk", "NA, Walk").replace("NA,fall", "na,fall"))
    xr.testing.assert_identical(study, read(CLEAN))


def test_accents_as_macos_stores_them_are_the_same_letters(read):
    study = read(CLEAN.replace("01,walk", "Zoe\u0308,walk").replace("01,fall", "Zo\u00eb,fall"))
    assert set(study.subject.values) == {"Zo\u00eb", "NA"}


def test_columns_named_like_dimensions_are_kept_under_another_name(read, tmp_path):
    study = read("path,label,View,x,sample,recording\nimg/a.png,walk,side,3,s1,r1\n", by="view")
    assert study.view.values.tolist() == ["image"]
    names = ["manifest_view", "manifest_x", "manifest_sample", "manifest_recording", "recording"]
    assert [study[name].item() for name in names] == ["side", "3", "s1", "r1", "img/a.png"]
    rd.save(study, tmp_path / "study.nc")
    xr.testing.assert_identical(rd.load(tmp_path / "study.nc"), study)


def test_views_are_chosen_and_ordered(read):
    text = "side,range_time,label\nimg/a.png,img/b.png,walk\n"
    both = read(text)
    assert both.view.values.tolist() == ["side", "range_time"]
    np.testing.assert_array_equal(read(text, views=["Range_Time", "side"]), both[:, ::-1])
    assert read(text.replace("img/b", "gone"), views="side").shape == (1, 1, 8, 8)


def test_every_problem_is_reported_at_once(read, tmp_path):
    (tmp_path / "broken.png").write_bytes((tmp_path / "img/a.png").read_bytes()[:90])
    with Image.open(tmp_path / "img/a.png") as image:
        image.convert("RGB").save(tmp_path / "copy.bmp")
    more = "gone.png,01,walk\nlost.png,NA,jump\nbroken.png,01,walk\ncopy.bmp,NA,walk\n,01,\n"
    with pytest.raises(ValueError, match="6 problem") as error:
        read(CLEAN + more)
    for part in ("gone.png", "lost.png", "broken.png", "img/a.png (01), copy.bmp (NA)", "'jump'"):
        assert part in str(error.value)
    assert "line 10 has no label" in str(error.value)


def test_one_shared_view_is_a_leak_unless_it_is_blank(read, tmp_path):
    text = "one,two,subject,label\nimg/a.png,p.png,1,walk\nimg/b.png,q.png,2,walk\n"
    for name in ("p.png", "q.png"):
        shutil.copy(tmp_path / "img/c.png", tmp_path / name)
    with pytest.raises(ValueError, match="identical"):
        read(text)
    for name in ("p.png", "q.png"):
        Image.new("L", (9, 9)).save(tmp_path / name)
    assert read(text).recording.values.tolist() == ["img/a.png", "img/b.png"]


def test_a_file_has_one_recording_name_however_it_is_reached(read, tmp_path):
    shutil.copy(tmp_path / "img/a.png", tmp_path / "copy.png")
    paths = ["./img/../img/a.png", "copy.png", tmp_path / "img/a.png"]
    study = read(CLEAN + "".join(f"{path},01,walk\n" for path in paths))
    assert set(study.recording.values[4:]) == {"img/a.png"}


def test_a_class_of_one_group_is_a_warning(read):
    with pytest.warns(UserWarning, match="only one site, NA, has the class 'jump'"):
        read(
            CLEAN.replace("subject", "Site").replace("NA,fall", "NA,jump\nimg/d.png,NA,fall"),
            by="SITE",
        )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no header"),
        (CLEAN.replace("label", "class"), {}, "'label' column"),
        ("path,label\n", {}, "no rows"),
        ("subject,label\n1,walk\n", {}, "'path' column"),
        ("path,label,Label\nimg/a.png,a,b\n", {}, "more than one column"),
        (CLEAN.replace("NA,fall", "Doe, J,fall"), {}, "line 5"),
        (CLEAN.replace("01,fall", '01,"fall'), {}, "never closed"),
        ("path,range_time,label\nimg/a.png,img/b.png,walk\n", {}, "views="),
        ("path,label,start\nimg/a.png,walk,0:30\n", {}, "line 2 has '0:30'"),
        ("path;label;start\nimg/a.png;walk;1,250\n", {}, "'1,250'"),
        (CLEAN + "x.npy,01,walk\n", {}, "x.npy"),
        (CLEAN, {"by": "site"}, "doppler_time, subject, label"),
        (CLEAN, {"views": ["range_time"]}, "only .'doppler_time'"),
        (CLEAN, {"window": 2}, "not to images"),
        (CLEAN, {"size": 10**6}, "size"),
        (CLEAN, {"pattern": "{label}.png"}, "is a file"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_a_folder_keeps_repeated_person_numbers_apart(tmp_path):
    names = [f"{c}/{a}P01A0{a}R1.png" for c in ("2017 Dec", "2018") for a in (1, 6)]
    for seed, name in enumerate([*names, "2018/notes.png", "2018/._1P01A01R1.png"]):
        noise(tmp_path / name, seed)
    with pytest.warns(UserWarning, match="left out 1 file.*notes.png"):
        study = rd.read_study(tmp_path, pattern="{subject}/{label:d}P{subject:d}A*R{take:d}.png")
    assert study.path.values.tolist() == names
    assert study.subject.values.tolist() == ["2017 Dec-01"] * 2 + ["2018-01"] * 2
    assert study.label.values.tolist() == ["1", "6"] * 2


def test_a_pattern_that_fits_in_two_ways_or_in_none_is_refused(tmp_path):
    noise(tmp_path / "sit_down_07.png", 0)
    assert rd.read_study(tmp_path, pattern="{label}_{subject:d}.png").label.item() == "sit_down"
    with pytest.raises(ValueError, match="both as"):
        rd.read_study(tmp_path, pattern="{label}_{subject}.png")
    with pytest.raises(ValueError, match="sit_down_07"):
        rd.read_study(tmp_path, pattern="{subject}/{label}.png")


RAMP = np.linspace(0, 255, 64).astype("u1").reshape(8, 8)
OPAQUE = np.full_like(RAMP, 255)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.png", Image.fromarray(RAMP)),
        ("deep.png", Image.fromarray(RAMP.astype("u2") * 257)),
        ("float.tif", Image.fromarray(RAMP / np.float32(255))),
        ("decibels.tif", Image.fromarray(RAMP / np.float32(4) - 90)),
        ("grey_as_rgb.png", Image.fromarray(RAMP).convert("RGB")),
        ("palette.png", Image.fromarray(RAMP).convert("P")),
        ("fading.png", Image.fromarray(np.dstack([OPAQUE, OPAQUE, OPAQUE, RAMP]))),
    ],
)
def test_every_kind_of_grey_image_gives_the_same_pixels(read, tmp_path, name, image):
    image.save(tmp_path / name)
    np.testing.assert_allclose(read(f"path,label\n{name},a\n")[0, 0], RAMP / 255, atol=1e-6)


def test_one_colour_image_gives_all_a_channel_dimension(read, tmp_path):
    Image.new("RGB", (30, 30), (255, 0, 51)).save(tmp_path / "red.png")
    study = read("path,label\nred.png,a\nimg/a.png,b\n")
    assert study.dims[-1] == "channel"
    np.testing.assert_allclose(study[0, 0, 3, 3], [1, 0, 0.2], atol=1e-6)
    np.testing.assert_array_equal(study[1, ..., 0], study[1, ..., 2])


def test_shrinking_is_antialiased(read, tmp_path):
    Image.fromarray(np.tile(np.uint8([255, 0, 0]), (96, 32))).save(tmp_path / "stripes.png")
    np.testing.assert_allclose(read("path,label\nstripes.png,a\n")[..., 1:-1], 1 / 3, atol=0.01)


def test_the_glasgow_images(real_data):
    study = rd.read_study(real_data / "glasgow/two_views.csv", size=32, progress=False)
    assert study.shape == (1010, 2, 32, 32)
    assert len(set(study.subject.values)) == 61
    assert len(set(study.recording.values)) == 1010
