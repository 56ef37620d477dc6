"""What the pictures show."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import run_cli, write_wav

from vocaps import Segment, VocapsError
from vocaps.files import Kind, is_output

pytest.importorskip("matplotlib")

from matplotlib.image import imread

from vocaps.formats.plots import plot_explanation, plot_timeline

LABELS = ["anger", "fear"]
SEGMENTS = [
    Segment("f", None, "$a^$", 1, 3, "anger", 1, {}),
    Segment("f", None, "_B", 3, 4, "fear", 1, {}),
    Segment("f", None, "$a^$", 8, 9, "fear", 1, {}),
]


def bars(axes):
    """Each bar's label, start and end."""
    names = [label.get_text() for label in axes.get_yticklabels()]
    boxes = [path.get_extents() for row in axes.collections for path in row.get_paths()]
    return [(names[round((box.y0 + box.y1) / 2)], box.x0, box.x1) for box in boxes]


def test_each_speakers_segments_are_drawn_in_their_emotions_rows(tmp_path):
    figure = plot_timeline(SEGMENTS, LABELS, 10, tmp_path / "a.png")
    assert {axes.get_title("left"): bars(axes) for axes in figure.axes} == {
        "$a^$": [("anger", 1, 3), ("fear", 8, 9)],
        "_B": [("fear", 3, 4)],
    }
    assert figure.axes[0].get_xlim() == (0, 10)
    picture = imread(tmp_path / "a.png")
    x, y = figure.transFigure.inverted().transform(figure.axes[0].transData.transform((2, 0)))
    assert tuple(picture[round((1 - y) * len(picture)), round(x * picture.shape[1]), :3] * 255) == pytest.approx(
        (0xD5, 0x5E, 0), abs=1
    )


def test_arousal_is_drawn_by_phrase_for_each_speaker_and_broken_at_silence(tmp_path):
    class Rated(list):
        def phrases(self):
            return [replace(one, arousal=value) for one, value in zip(self, (0.9, 0.5, 0.2), strict=True)]

    curves = plot_timeline(Rated(SEGMENTS), LABELS, 10, tmp_path / "a.png").axes[-1]
    assert [text.get_text() for text in curves.get_legend().get_texts()] == ["$a^$", "_B"]
    np.testing.assert_equal(curves.lines[0].get_xydata(), [[1, 0.9], [3, 0.9], [8, np.nan], [8, 0.2], [9, 0.2]])
    np.testing.assert_equal(curves.lines[1].get_xydata(), [[3, 0.5], [4, 0.5]])


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_a_picture_is_known_as_an_earlier_output(tmp_path, suffix):
    plot_timeline(SEGMENTS[:1], LABELS, 10, tmp_path / f"a.{suffix}")
    assert is_output(tmp_path / f"a.{suffix}", Kind.PICTURE)


def test_an_unknown_kind_of_picture_is_refused(tmp_path):
    with pytest.raises(VocapsError, match=r"use \.png, \.svg or \.pdf"):
        plot_timeline([], LABELS, 0, tmp_path / "a.docx")
    assert list(tmp_path.iterdir()) == []


def test_an_explanation_shows_the_answer_its_routing_and_its_evidence(model, tmp_path, talk):
    pytest.importorskip("parselmouth")
    found = model.explain(write_wav(tmp_path / "$a^$.wav", talk))
    spectrum, _, routing, evidence = plot_explanation(found, talk, tmp_path / "why.png").axes[:4]
    assert spectrum.get_title().startswith(f"$a^$.wav: {found.prediction.emotion} (")
    np.testing.assert_allclose(routing.collections[0].get_array()[:, ::2], found.routing.T)
    np.testing.assert_allclose(evidence.patches[0].get_data().values[::2], found.evidence)


def test_the_command_draws_the_timeline(model, tmp_path, talk):
    found = model.timeline(write_wav(tmp_path / "a.wav", talk))
    run_cli("timeline", "a.wav", "--plot", "command.png", cwd=tmp_path)
    plot_timeline(found, model.labels, found.seconds, tmp_path / "direct.png")
    np.testing.assert_array_equal(imread(tmp_path / "command.png"), imread(tmp_path / "direct.png"))
