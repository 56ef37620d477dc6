"""Pictures of timelines, explanations and features. These need matplotlib."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vocaps.audio import SAMPLE_RATE
from vocaps.errors import VocapsError
from vocaps.features import Features, FeatureSettings
from vocaps.features.image import praat_sound
from vocaps.features.spectrum import NYQUIST_HZ, power_spectra
from vocaps.files import atomic_write
from vocaps.formats.captions import track_name
from vocaps.formats.text import one_line
from vocaps.results import Segment

if TYPE_CHECKING:
    from vocaps.inference.explanation import Explanation

# Okabe and Ito's colours, which stay apart without colour vision. Each emotion also has its own row.
_COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#7a8494", "#0072b2", "#56b4e9", "#f0e442")
_MAX_COLUMNS = 2000
_MAX_TRACKS = 24
_CURVE_BREAK_SECONDS = 3.0
# Each kind of file has its own field for the program that made it, by which an earlier output is known.
_MAKER = {"png": "Software", "svg": "Creator", "svgz": "Creator", "pdf": "Creator", "ps": "Creator", "eps": "Creator"}


def plot_timeline(
    segments: Sequence[Segment], labels: Sequence[str], seconds: float, path: str | os.PathLike[str]
) -> Figure:
    """Each speaker's emotions and, below them, everyone's arousal: by phrase, if `segments` is a Timeline."""
    names = sorted({track_name(segment) for segment in segments}) or [""]
    if len(names) > _MAX_TRACKS:
        raise VocapsError(f"a plot holds at most {_MAX_TRACKS} speakers or channels, not {len(names)}")
    phrases = [one for one in getattr(segments, "phrases", lambda: segments)() if one.arousal is not None]
    heights = [0.34 * max(len(labels), 1)] * len(names) + [1.8] * bool(phrases)
    figure = Figure((11, 0.6 + sum(heights)), layout="constrained")
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, name in zip(panels, names, strict=False):
        for row, label in enumerate(labels):
            own = [one for one in segments if one.emotion == label and track_name(one) == name]
            axes.broken_barh([(one.start, one.end - one.start) for one in own], (row - 0.4, 0.8), color=_colour(row))
        _name_rows(axes, labels)
        axes.set_title(one_line(name), loc="left", parse_math=False)
    if phrases:
        _draw_arousal(panels[-1], phrases)
    panels[-1].set(xlim=(0, max(seconds, 0.01)), xlabel="seconds")
    return _save(figure, path)


def _draw_arousal(axes: Axes, phrases: Sequence[Segment]) -> None:
    """A curve for each speaker, broken where they are silent."""
    curves: dict[str, list[tuple[float, float | None]]] = {}
    for phrase in phrases:
        points = curves.setdefault(track_name(phrase), [])
        if points and phrase.start - points[-1][0] > _CURVE_BREAK_SECONDS:
            points.append((phrase.start, np.nan))
        points += [(phrase.start, phrase.arousal), (phrase.end, phrase.arousal)]
    lines = [axes.plot(*zip(*points, strict=True), linewidth=1.2)[0] for points in curves.values()]
    axes.set(ylim=(0, 1), ylabel="arousal")
    if len(curves) > 1:
        legend = axes.legend(lines, map(one_line, curves), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)


def plot_explanation(explanation: Explanation, samples: np.ndarray, path: str | os.PathLike[str]) -> Figure:
    from vocaps.features.prosody import pitch_track

    seconds, prediction, settings = len(samples) / SAMPLE_RATE, explanation.prediction, FeatureSettings()
    centres = np.linspace(0, len(samples) - 1, min(_MAX_COLUMNS, len(samples) // 80 + 2)).astype(int)
    times, levels = centres / SAMPLE_RATE, 10 * np.log10(power_spectra(samples, centres, 400, 512).T + 1e-12)
    figure = Figure((11, 8), layout="constrained")
    spectrum, pitch, routing, evidence = figure.subplots(4, sharex=True, height_ratios=(3, 1.5, 2.5, 1.5))
    answer = f"{prediction.emotion} ({prediction.confidence:.0%})" if prediction.emotion else "no speech"
    spectrum.set_title(one_line(f"{Path(prediction.file or '').name}: {answer}"), parse_math=False)
    spectrum.imshow(
        levels, "Greys", vmin=levels.max() - 70, aspect="auto", origin="lower", extent=(0, seconds, 0, NYQUIST_HZ)
    )
    spectrum.set_ylabel("Hz")
    pitch.plot(times, pitch_track(praat_sound(samples, settings.pitch_floor), times, settings), ".", markersize=3)
    pitch.set_ylabel("pitch, Hz")
    # Each moment, then an empty column up to the next, so that pauses stay blank.
    edges = np.append(explanation.spans.ravel(), seconds)
    if len(explanation.spans):
        columns = np.full((len(explanation.labels) + 1, len(edges) - 1), np.nan)
        columns[:, ::2] = np.vstack([explanation.routing.T, explanation.evidence])
        mesh = routing.pcolormesh(edges, np.arange(len(columns)) - 0.5, columns[:-1], cmap="viridis")
        figure.colorbar(mesh, label="routing coefficient")
        evidence.stairs(np.nan_to_num(columns[-1]), edges, fill=True, color=_colour(0))
    _name_rows(routing, explanation.labels)
    evidence.set(xlim=(0, seconds), xlabel="seconds", ylabel="evidence for\nthe answer")
    return _save(figure, path)


def plot_features(features: Features, path: str | os.PathLike[str]) -> Figure:
    """The spectral rows in decibels; below them each other row, scaled by its own mean and deviation."""
    bands = sum(row.startswith(("mel_", "linear_")) for row in features.rows)
    others, seconds = features.values[bands:], features.times[0] + features.times[-1]
    figure = Figure((11, 4.5 + 0.16 * len(others)), layout="constrained")
    panels = figure.subplots(
        1 + bool(len(others)), sharex=True, squeeze=False, height_ratios=[28, len(others)][: 1 + bool(len(others))]
    )[:, 0]
    image = panels[0].imshow(
        features.values[:bands], "magma", aspect="auto", origin="lower", extent=(0, seconds, 1, bands)
    )
    figure.colorbar(image, label="dB")
    panels[0].set_ylabel(f"{features.rows[0].split('_')[0]} band")
    if len(others):
        scaled = (others - others.mean(axis=1, keepdims=True)) / (others.std(axis=1, keepdims=True) + 1e-9)
        extent = (0, seconds, len(others) - 0.5, -0.5)
        image = panels[1].imshow(
            scaled, "RdBu_r", vmin=-3, vmax=3, aspect="auto", interpolation="nearest", extent=extent
        )
        figure.colorbar(image, label="deviations from the row's mean")
        _name_rows(panels[1], features.rows[bands:])
    panels[-1].set_xlabel("seconds")
    return _save(figure, path)


def _colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [one_line(name) for name in names], parse_math=False)
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)


def _save(figure: Figure, path: str | os.PathLike[str]) -> Figure:
    if (kind := Path(path).suffix.lower()[1:] or "png") not in figure.canvas.get_supported_filetypes():
        raise VocapsError(f"cannot draw a .{kind} file: use .png, .svg or .pdf")
    with atomic_write(path) as file, warnings.catch_warnings(action="ignore", category=UserWarning):
        figure.savefig(file, format=kind, dpi=110, metadata={_MAKER[kind]: "vocaps"} if kind in _MAKER else None)
    return figure
