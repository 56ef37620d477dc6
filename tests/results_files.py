"""Reading and editing results files and their recordings as a user does."""

import csv
import json
import wave
from contextlib import contextmanager

from commands import csv_rows
from helpers import json_lines


def read_records(path):
    return csv_rows(path) if path.suffix == ".csv" else json_lines(path.read_text())


def select_records(path, file_name):
    return [record for record in read_records(path) if record["file"].endswith(file_name)]


@contextmanager
def edit_records(path):
    """Yield the file's rows as a list of dicts, and save the list afterwards."""
    records = read_records(path)
    yield records
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, list(dict.fromkeys(column for record in records for column in record)))
            writer.writeheader()
            writer.writerows(records)
        else:
            file.writelines(json.dumps(record) + "\n" for record in records)


def append_audio(path):
    """Append the first second of a WAV file to it."""
    with wave.open(str(path)) as file:
        parameters = file.getparams()
        frames = file.readframes(parameters.nframes)
    with wave.open(str(path), "wb") as file:
        file.setparams(parameters)
        file.writeframes(frames + frames[: parameters.framerate * parameters.nchannels * parameters.sampwidth])
