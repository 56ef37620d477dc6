import csv
import io
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from helpers import run_cli, silence, voice, write_wav
from hypothesis import given
from hypothesis import strategies as st

import vocaps
from vocaps import CorpusError, audio
from vocaps.audio.encode import encode
from vocaps.corpus import Clip, duplicates, load_corpus
from vocaps.corpus.fingerprint import fingerprint, same_sound
from vocaps.corpus.layouts import list_corpus
from vocaps.corpus.layouts.location import LayoutOptions
from vocaps.corpus.splits import split_validation
from vocaps.errors import TableError
from vocaps.evaluation.protocols import PROTOCOLS


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def find_clips(path, pattern=None, **options):
    return list_corpus(path, LayoutOptions(pattern, **options)).entries


def described(path, **options):
    return [
        (clip.path.name, clip.emotion, clip.speaker) for clip in find_clips(path, **options) if isinstance(clip, Clip)
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("x/y/03a01Fa.wav", ("emodb", "03", "happiness", "male")),
        ("16b10Td.flac", ("emodb", "16", "sadness", "female")),
        ("Actor_12/03-01-06-01-02-01-12.wav", ("ravdess", "12", "fear", "female")),
        ("1040_ITH_SAD_X.wav", ("crema-d", "1040", "sadness", None)),
        ("samples/EB0_surprised_13.wav", ("nemo", "EB0", "surprise", None)),
        ("YAF_pleasant_surprised/YAF_back_ps.wav", ("tess", "YAF", "surprise", "female")),
        ("AudioData/DC/sa01.wav", ("savee", "DC", "sadness", "male")),
        ("ALL/JK_su12.wav", ("savee", "JK", "surprise", "male")),
    ],
)
def test_public_corpora_are_known_by_their_names(tmp_path, name, expected):
    (clip,) = find_clips(touch(tmp_path, name))
    assert (clip.corpus, clip.speaker, clip.emotion, clip.sex) == expected


def test_real_corpora_have_their_published_sizes(corpora):
    sizes = {name: len(find_clips(corpora / name)) for name in ("emodb", "ravdess", "crema-d", "nemo", "nemo/data.tsv")}
    assert list(sizes.values()) == [535, 1440, 7442, 1103, 1103]


def test_crema_d_brings_voice_only_votes_and_sexes(corpora, tmp_path):
    for name in ("VideoDemographics.csv", "processedResults/tabulatedVotes.csv", "AudioWAV/1001_IEO_HAP_LO.opus"):
        shutil.copyfile(corpora / "crema-d" / name, touch(tmp_path, name) / name)
    (clip,) = load_corpus(tmp_path).clips
    assert (clip.sex, dict(clip.votes)["neutral"]) == ("male", pytest.approx(6 / 9))


def test_a_folder_per_label_nested_twice_among_litter(tmp_path):
    for base in ("corpus", "corpus/corpus"):
        write_wav(tmp_path / base / "Angry/a.wav", voice())
        write_wav(tmp_path / base / "giận/b.wav", voice(1.3))
    touch(tmp_path, "__MACOSX/corpus/Angry/._a.wav", "corpus/Angry/._a.wav", "corpus/giận/corrupt.wav")
    found = load_corpus(tmp_path)
    assert (found.labels, len(found.clips), len(found.copies)) == (["anger", "giận"], 2, 2)
    assert [Path(one.name).name for one in found.skipped] == ["corrupt.wav"]
    shown = run_cli("corpus", tmp_path).stdout
    assert "2 clips" in shown
    assert "corrupt.wav: unreadable" in shown


def test_folders_that_could_be_speakers_or_labels_are_not_guessed(tmp_path):
    touch(tmp_path, "vui/An/1.wav", "buồn/Chi/1.wav")
    with pytest.raises(CorpusError, match="--pattern"):
        find_clips(tmp_path)
    assert described(tmp_path, pattern="{emotion}/{speaker}/*") == [("1.wav", "buồn", "Chi"), ("1.wav", "vui", "An")]


def test_a_pattern_names_the_parts_of_a_file_name(tmp_path):
    (clip,) = find_clips(touch(tmp_path, "03_ANG_xin_chào.wav"), "{speaker}_{emotion}_{text}.wav")
    assert (clip.speaker, clip.emotion, clip.text) == ("03", "anger", "xin_chào")


def test_audformat_tables_are_joined(tmp_path):
    touch(tmp_path, "db.yaml", "wav/a.wav")
    (tmp_path / "db.emotion.csv").write_text("file,start,end,emotion\nwav/a.wav,0 days 00:00:01.500000,NaT,happy\n")
    (tmp_path / "db.files.csv").write_text("file,speaker\nwav/a.wav,7\n")
    (tmp_path / "db.speaker.csv").write_text("speaker,gender\n7,female\n")
    (clip,) = find_clips(tmp_path)
    assert (clip.emotion, clip.speaker, clip.sex, clip.start, clip.end) == ("happiness", "7", "female", 1.5, None)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return touch(tmp_path_factory.mktemp("manifest"), "âm/một, hai.wav", "âm/b.wav", "other/b.wav")


@given(
    delimiter=st.sampled_from(",;\t"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    prefix=st.sampled_from(["", "\ufeff", "My corpus\n\n", "\ufeffsep=;\n"]),
    header=st.tuples(
        st.sampled_from(["file", " Path", "WAV", "File Name"]),
        st.sampled_from(["emotion", "Label "]),
        st.sampled_from(["speaker", "Speaker_ID"]),
    ),
    anger=st.sampled_from(["anger", "Angry", " ANG "]),
    slash=st.sampled_from("/\\"),
    form=st.sampled_from(["NFC", "NFD"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_manifests_read_alike_however_they_are_saved(
    files, delimiter, newline, prefix, header, anger, slash, form, quoting
):
    text = io.StringIO()
    rows = [header, [f"âm{slash}một, hai.wav", anger, "03 "], ["", "", ""], [f" âm{slash}b.wav", "buồn", "Dũng"], []]
    csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=quoting).writerows(rows)
    (files / "m.csv").write_bytes(unicodedata.normalize(form, prefix + text.getvalue()).encode())
    assert described(files / "m.csv") == [("một, hai.wav", "anger", "03"), ("b.wav", "buồn", "Dũng")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,emotion,speaker\nâm/b.wav,sad,03\nother/b.wav,sad,3", "row 3: speaker '3' may be the same"),
        ("file,emotion,speaker\nâm/b.wav,sad,03\nother/b.wav,sad,", "row 3: the speaker cell is empty"),
        ("file,emotion\nâm/b.wav,sad\nâm/b.wav,happy", "row 3: .* but sadness in row 2"),
        ("file,emotion,speaker\nâm/b.wav,sad,An\nother/b.wav,sad,An.", "row 3: speaker 'An.' may be the same"),
        ("file,emotion,speaker\nâm/b.wav,sad,An\nâm/b.wav,sad,Chi", "row 3: .* is Chi here but An in row 2"),
        ("file,emotion\nb.wav,sad", "row 2: b.wav could be"),
        ("file,emotion\nâm/một, hai.wav,sad", "row 2: more cells"),
        ('file,emotion\nâm/b.wav,"sad\nother/b.wav,sad', "row 2: a quote is left open"),
        ("path,wav,emotion\na,b,sad", "row 1: the columns path and wav"),
        ("file,emotion,start,end\nâm/b.wav,sad,2,1", "row 2: end 1 is not after"),
        ("file,emotion,start\nâm/b.wav,sad,soon", "row 2: start 'soon' is not a time"),
        ("file,emotion,Start (ms)\nâm/b.wav,sad,500", "row 1: .*not in seconds"),
        ("a,b\n1,2", "no header row"),
        ("file,emotion\n" + "\n" * 1_000_001, "more rows than the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_an_ambiguous_manifest_names_its_row(files, text, message):
    (files / "m.csv").write_text(text, encoding="utf-8")
    with pytest.raises(TableError, match=message):
        find_clips(files / "m.csv")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_named_not_guessed(files, encoding):
    (files / "m.csv").write_text("file,emotion\nother/b.wav,colère", encoding=encoding)
    with pytest.raises(TableError, match="--encoding"):
        find_clips(files / "m.csv")
    assert described(files / "m.csv", encoding=encoding) == [("b.wav", "colère", None)]


def test_a_duration_stands_in_for_an_end(files):
    (files / "m.csv").write_text("file,emotion,start,duration\nother/b.wav,Sad.,2,1.5")
    assert [(clip.emotion, clip.start, clip.end) for clip in find_clips(files / "m.csv")] == [("sadness", 2, 3.5)]


def test_parts_of_a_long_file_are_cut_at_their_times(tmp_path):
    samples = audio.read(write_wav(tmp_path / "long.wav", np.concatenate([silence(20), voice(), voice(1.3)])))
    (tmp_path / "m.csv").write_text(
        "file;emotion;start;end\nlong.wav;sad;20,5;0:22\nlong.wav;sad;23;\nlong.wav;sad;900;901"
    )
    found = load_corpus(tmp_path / "m.csv")
    np.testing.assert_array_equal(found.clips[0].read(), samples[328_000:352_000])
    np.testing.assert_array_equal(found.clips[1].read(), samples[368_000:])
    assert "after the end" in found.skipped[0].reason


def test_a_changed_file_never_gets_a_stale_entry(tmp_path):
    durations = [
        load_corpus(write_wav(tmp_path / "sad/a.wav", voice(speed)).parents[1]).clips[0].duration for speed in (1, 2)
    ]
    assert durations[0] == pytest.approx(2 * durations[1], abs=0.01)


def test_fingerprints_survive_reencoding_and_tell_clips_apart(corpora):
    originals = [audio.read(path) for path in sorted((corpora / "emodb/wav").iterdir())[:60]]
    copies = [
        audio.read(io.BytesIO(encode(np.pad(one, 3000) / 3, "mp3", "libmp3lame", 22_050, 48_000))) for one in originals
    ]
    pairs = set(same_sound(*([fingerprint(one) for one in side] for side in (originals, copies))))
    assert all(one == other for one, other in pairs)
    assert len(pairs) >= 58


def test_clips_that_share_only_a_long_digital_silence_are_not_duplicates():
    words = voice()[:36_000].reshape(-1, 6000)
    sketches = [fingerprint(np.concatenate([word, silence(3), word[::-1]])) for word in words]
    assert list(same_sound(sketches, sketches)) == [(index, index) for index in range(6)]


def test_the_same_sound_under_two_labels_is_found(tmp_path):
    for name in ("sad/a.wav", "happy/b.opus"):
        shutil.copy(vocaps.SAMPLE, touch(tmp_path, name) / name)
    assert duplicates(load_corpus(tmp_path).clips) == [[0, 1]]


@given(
    st.lists(st.tuples(st.sampled_from("xy"), st.integers(0, 9), st.sampled_from("abc")), min_size=40),
    st.integers(0, 99),
)
def test_no_split_shares_a_speaker(rows, seed):
    rows = [*rows, *(("x", speaker, emotion) for speaker in range(4) for emotion in "abc")]
    clips = [
        Clip(Path(str(at)), emotion, corpus, str(speaker), text=f"t{at % 7}")
        for at, (corpus, speaker, emotion) in enumerate(rows)
    ]

    def speakers(part):
        return {clip.speaker_id for clip in part}

    train, validation = split_validation(clips, seed)
    assert not speakers(train) & speakers(validation)
    assert sorted(train + validation, key=clips.index) == clips
    assert {clip.emotion for clip in train} == set("abc")
    for protocol in ("speakers", "loso", "texts"):
        folds = PROTOCOLS[protocol](clips, seed)
        assert not any(speakers(fold.train) & speakers(fold.test) for fold in folds)
        if protocol == "texts":
            assert not any({one.text for one in fold.train} & {one.text for one in fold.test} for fold in folds)
        else:
            assert sorted((clip for fold in folds for clip in fold.test), key=clips.index) == clips
