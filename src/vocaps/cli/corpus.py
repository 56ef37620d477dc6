from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from vocaps.cli.console import aligned, emit
from vocaps.cli.corpus_options import LabelOptions
from vocaps.errors import VocapsError
from vocaps.formats.text import json_line, one_line

if TYPE_CHECKING:
    from vocaps.corpus import Corpus

_RATINGS_ONLY = "(only ratings)"
_MAX_EXAMPLES = 3


def corpus(
    given: LabelOptions,
    paths: Annotated[
        list[Path], Argument(help="Corpus folders or manifests; or: download emodb|ravdess [DIR].", metavar="PATH...")
    ],
    out: Annotated[Path | None, Option(help="Where a download goes.", show_default="its name", metavar="DIR")] = None,
    url: Annotated[str | None, Option(help="Download from this mirror, not the official address.")] = None,
    format: Annotated[Literal["table", "json"], Option(help="json lists every duplicate and copy.")] = "table",
) -> None:
    """Show what a corpus holds, or download one: vocaps corpus download emodb|ravdess."""
    from vocaps.corpus import load_corpus

    if str(paths[0]) == "download" and (len(paths) > 1 or not paths[0].exists()):
        from vocaps.corpus.download import download

        if len(paths) not in (2, 3):
            raise VocapsError("name one corpus: vocaps corpus download emodb|ravdess [DIR]")
        folder = download(str(paths[1]), out or paths[-1], url)
        emit(f"The corpus is in {folder}\n")
        return
    summary = _summarize_corpus(load_corpus(paths, **given.parse()))
    if format == "json":
        emit(json_line(summary))
    else:
        emit("".join(one_line(line) + "\n" for line in _format_summary(summary)))


def _summarize_corpus(loaded: Corpus) -> dict[str, Any]:
    from vocaps.corpus.confounds import confounds
    from vocaps.corpus.ratings import rating_names
    from vocaps.corpus.repeats import augmented_copies

    clips = loaded.clips
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for clip in clips:
        counts[clip.speaker_id or "(unknown)"][clip.emotion or _RATINGS_ONLY] += 1
    ratings = {}
    for name in rating_names(clips):
        values = [value for clip in clips for rating, value in clip.ratings if rating == name]
        ratings[name] = {"clips": len(values), "min": min(values), "max": max(values)}
    return {
        "corpora": sorted({clip.corpus for clip in clips}),
        "clips": len(clips),
        "hours": loaded.hours,
        "speakers": len({clip.speaker_id for clip in clips} - {None}),
        "labels": loaded.labels,
        "ratings": ratings,
        "by_speaker": dict(sorted(counts.items())),
        "confounds": confounds(clips),
        "duplicate_copies": [clip.name for clip in loaded.copies],
        "duplicate_audio": [
            [{"file": clips[index].name, "emotion": clips[index].emotion} for index in group]
            for group in loaded.duplicates
        ],
        "augmented_copies": [clip.name for clip in augmented_copies(clips)],
        "unread_audio": loaded.losses,
        "skipped": [{"file": skipped.name, "reason": skipped.reason} for skipped in loaded.skipped],
    }


def _format_summary(summary: dict[str, Any]) -> Iterator[str]:
    yield (
        f"{', '.join(summary['corpora'])}: {summary['clips']} clips, {summary['hours']:.2f} hours, "
        f"{summary['speakers']} speakers, {len(summary['labels'])} emotions"
    )
    for name, rating in summary["ratings"].items():
        yield f"{name}: {rating['clips']} clips, from {rating['min']:.2f} to {rating['max']:.2f} on a scale of 0 to 1"
    yield ""
    totals = sum(summary["by_speaker"].values(), Counter[str]())
    labels = [label for label in (*summary["labels"], _RATINGS_ONLY) if totals[label]]
    rows = [*summary["by_speaker"].items(), ("all", totals)]
    yield from aligned(
        [["speaker", *labels], *([name, *(str(counts[label]) for label in labels)] for name, counts in rows)]
    )
    if not summary["speakers"]:
        yield ""
        yield (
            "There are no speaker ids, so no score can be speaker-independent. "
            "Give them with --pattern, a manifest or --column speaker=NAME."
        )
    for confound in summary["confounds"]:
        yield from ("", confound)
    sections: tuple[tuple[str, list[Any], Callable[[list[Any]], list[str]]], ...] = (
        ("Duplicate copies, left out", summary["duplicate_copies"], _format_examples),
        ("Duplicate audio", summary["duplicate_audio"], _format_duplicate_groups),
        ("Augmented copies", summary["augmented_copies"], _format_examples),
        ("Audio that was not read", summary["unread_audio"], list),
        ("Unreadable or skipped", [f"{entry['file']}: {entry['reason']}" for entry in summary["skipped"]], list),
    )
    for title, entries, format_entries in sections:
        if entries:
            yield from ("", f"{title}: {len(entries)}")
            yield from (f"  {line}" for line in format_entries(entries))


def _format_examples(entries: Sequence[str]) -> list[str]:
    return [*entries[:_MAX_EXAMPLES], *_describe_remainder(len(entries), "clips")]


def _format_duplicate_groups(groups: Sequence[Sequence[dict[str, str]]]) -> list[str]:
    """One clip per line, with its duplicates indented below it. Groups whose labels conflict come first."""
    lines = []
    for group in sorted(groups, key=lambda group: len({clip["emotion"] for clip in group}) == 1)[:_MAX_EXAMPLES]:
        first, *others = (f"{clip['file']} ({clip['emotion'] or 'only ratings'})" for clip in group)
        lines += [first, *(f"  = {line}" for line in _format_examples(others))]
    return lines + _describe_remainder(len(groups), "groups")


def _describe_remainder(count: int, noun: str) -> list[str]:
    if count <= _MAX_EXAMPLES:
        return []
    return [f"and {count - _MAX_EXAMPLES} more: --format json lists all {count} {noun}"]
