"""What `vocaps corpus` and `vocaps info` print."""

import json

import pytest
from commands import command
from helpers import voice, write_wav


@pytest.fixture(scope="module")
def duplicated_corpus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("duplicates")
    samples = voice()[:16_000]
    for index in range(12):
        write_wav(directory / f"anger/{index}.wav", samples * (1 - index / 20))
    return directory


def test_duplicates_are_counted_with_a_few_examples(duplicated_corpus):
    output = command("corpus", ".", cwd=duplicated_corpus).stdout
    assert output.count(".wav") == 4
    assert "and 8 more" in output


def test_json_lists_every_duplicate(duplicated_corpus):
    summary = json.loads(command("corpus", duplicated_corpus, "--format", "json").stdout)
    assert len(summary["duplicate_audio"][0]) == 12


def test_info_prints_settings_without_json():
    output = command("info").stdout
    assert not set(output) & set('{}[]"')
    assert ["encoder", "openai/whisper-base"] in [line.split() for line in output.splitlines()]
