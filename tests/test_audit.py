from pathlib import Path

import numpy as np
import pytest
from helpers import run_cli, voice, write_wav

from vocaps.corpus import Clip, load_corpus
from vocaps.evaluation.audit import Audit
from vocaps.evaluation.protocols import PROTOCOLS


def audited(clips):
    audit = Audit()
    audit.check_corpus(clips)
    for fold in PROTOCOLS["speakers"](clips, 0):
        audit.check_fold(fold, remove_duplicates=True)
    return audit


def test_augmented_copies_are_found_by_name_and_by_sound(tmp_path):
    from vocaps.augment.paper import variants

    random = np.random.default_rng(0)
    for number in range(4):
        samples = random.permutation(voice()[:30_000].reshape(10, -1)).ravel()
        label = ("sad", "happy")[number % 2]
        for name, copy in [("", samples), *variants(samples, None, 0)]:
            write_wav(tmp_path / "named" / label / f"{number}.{name}.wav".replace("..", "."), copy)
            write_wav(tmp_path / "renamed" / label / f"{random.integers(10**9)}.wav", copy)
        write_wav(tmp_path / "clean" / label / f"{number}.wav", samples)
    for folder, copies in (("named", 20), ("renamed", 20), ("clean", 0)):
        audit = audited(load_corpus(tmp_path / folder).clips)
        assert (len(audit.augmented_copies), audit.leaking) == (copies, False)
        # Each fold tests one recording with its copies, and keeps the three others to train on.
        folds = PROTOCOLS["speakers"](load_corpus(tmp_path / folder).clips, 0)
        assert [(len(fold.test), len(fold.train)) for fold in folds] == [(1 + copies // 4, 3 + 3 * copies // 4)] * 4


def test_copies_that_the_command_wrote_stay_with_their_speaker(tmp_path):
    for name, speed in (("sad_An", 0.8), ("sad_Chi", 1.2)):
        write_wav(tmp_path / f"{name}.wav", voice(speed)[:16_000])
    run_cli("augment", tmp_path, "--out", tmp_path, "--sex", "male")
    audit = audited(load_corpus(tmp_path, pattern="{emotion}_{speaker}").clips)
    assert (len(audit.augmented_copies), audit.leaking) == (6, False)
    assert "6 clips of the corpus are augmented copies" in audit.findings()[0]


@pytest.mark.parametrize(
    ("speaker", "text", "finding"),
    [
        (lambda at: at % 4, lambda at: at // 4, "4 of 4 speakers have one emotion"),
        (lambda at: at // 6, lambda at: at % 6, "6 of 6 sentences have one emotion"),
        (lambda at: at // 6, lambda at: at, "No speaker or recording"),
    ],
)
def test_speakers_or_sentences_with_one_emotion_are_reported(speaker, text, finding):
    clips = [Clip(Path(str(at)), "ab"[at % 2], "c", str(speaker(at)), text=str(text(at))) for at in range(24)]
    (line,) = audited(clips).findings()
    assert finding in line
