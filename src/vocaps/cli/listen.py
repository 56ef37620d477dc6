import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from typer import Argument, Option

from vocaps.cli import options
from vocaps.cli.analysis_options import PredictOptions
from vocaps.cli.console import emit
from vocaps.errors import VocapsError, require_extra
from vocaps.formats.rows import Rows
from vocaps.formats.text import clock, json_line, one_line
from vocaps.results import Segment, is_rated

_BAR_WIDTH = 30


def listen(
    source: Annotated[
        Literal["-", "mic"] | None,
        Argument(help="- for raw mono PCM on stdin.", show_default="stdin if it is piped, else mic"),
    ] = None,
    rate: Annotated[int, Option(help="The sample rate on stdin, or to ask of the microphone.")] = 16_000,
    pcm: Annotated[Literal["s16le", "f32le"], Option(help="The sample format on stdin.")] = "s16le",
    format: Literal["table", "jsonl", "csv"] = "table",
    live: Annotated[bool, Option("--live", help='With jsonl, also print updates, marked "final": false.')] = False,
    model: options.ModelFile = None,
    min_confidence: options.MinConfidence = 0.0,
    speakers: Annotated[str, Option(help="How many people speak, if that is known.", metavar="auto|N")] = "auto",
    reference: Annotated[
        list[str] | None, Option(help="A neutral recording of the voice. For one of several: 1=FILE.", metavar="FILE")
    ] = None,
    no_baseline: Annotated[bool, Option("--no-baseline", help="Do not learn each speaker's usual voice.")] = False,
) -> None:
    """Label a microphone or a pipe as it speaks. Ctrl-C ends it."""
    from vocaps.audio import SAMPLE_RATE
    from vocaps.audio.microphone import record
    from vocaps.audio.pcm import PcmReader
    from vocaps.audio.pcm_validation import PcmFormatError

    if live and format != "jsonl":
        raise VocapsError("--live needs --format jsonl; a terminal shows updates by itself")
    from_microphone = source == "mic" or (source is None and sys.stdin.isatty())
    if from_microphone:
        require_extra("mic", "listening to a microphone")
    loaded = PredictOptions(model=model, reference=reference).loaded
    with_view = format == "table" and sys.stdout.isatty()
    chunks = record(rate) if from_microphone else map(PcmReader(pcm).read, _stdin())
    count: Any = int(speakers) if speakers.isdecimal() else speakers
    stream = loaded.stream(
        SAMPLE_RATE if from_microphone else rate,
        live=live or with_view,
        speakers=count,
        baseline=not no_baseline,
        min_confidence=min_confidence,
    )
    rows = Rows(format, Segment, loaded.labels, loaded.classifier.ratings)

    def plain(segment: Segment) -> None:
        emit(json_line(segment.as_dict() | {"final": segment.final}) if live else rows.line(segment.as_dict()))

    rows = rows.without_redundant_columns([], is_single_file=True)
    emit(rows.header())
    input_error = None
    with _view(plain, loaded.labels, with_view) as show:
        try:
            for chunk in chunks:
                for segment in stream.feed(chunk):
                    show(segment)
        except KeyboardInterrupt:
            pass
        except PcmFormatError:
            raise
        except VocapsError as error:
            input_error = error  # Print the segments of the valid audio first.
        for segment in stream.finish():
            show(segment)
    if input_error:
        raise input_error


def _stdin() -> Iterator[bytes]:
    return iter(lambda: sys.stdin.buffer.read1(6400), b"")  # type: ignore[union-attr]


@contextmanager
def _view(plain: Callable[[Segment], None], labels: list[str], wanted: bool) -> Iterator[Callable[[Segment], None]]:
    """Final segments scroll by above bars that follow the speech under way."""
    if not wanted:
        yield plain
        return
    from rich.live import Live
    from rich.text import Text

    def show(segment: Segment) -> None:
        if segment.final:
            plain(segment)
            return
        bars = [f"{label:>12} {'█' * round(_BAR_WIDTH * segment.scores.get(label, 0))}" for label in labels]
        heard = segment.emotion or ("speech" if is_rated(segment) else "no speech")
        view.update(Text("\n".join(map(one_line, [f"{clock(segment.end)} {heard}", *bars]))), refresh=True)

    with Live(Text("Listening"), auto_refresh=False, transient=True) as view:
        yield show
