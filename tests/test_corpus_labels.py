"""Labels and speakers come only from where the user meant."""

import csv
import datetime
import logging
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import run_cli, voice, write_wav
from openpyxl import Workbook

import vocaps
from vocaps import CorpusError, VocapsError
from vocaps.corpus import Clip, load_corpus
from vocaps.corpus.relabel import relabelled
from vocaps.corpus.splits import split_validation


def take(number):
    """Speech-like audio that differs for each number."""
    return np.random.default_rng(number).permutation(voice()[:30_000].reshape(15, -1))[:8].ravel()


def make(folder, *names, table=None, name="labels.csv"):
    for number, file in enumerate(names):
        write_wav(folder / file, take(number))
    if table:
        (folder / name).write_text(table, encoding="utf-8")
    return folder


def told(corpus, **options):
    return [(clip.emotion, clip.speaker_id) for clip in load_corpus(corpus, **options).clips]


RESULTS = {
    "predict": "file,duration,emotion,confidence,anger,neutral,error\nsad/a.wav,1,anger,0.9,0.9,0.1,",
    "timeline": "file,channel,speaker,start,end,emotion,confidence,vui,buồn\nsad/a.wav,,,0,1,vui,0.9,0.9,0.1",
    "summary": "file,channel,speaker,speech,emotion,anger,neutral,error\nsad/a.wav,,,1,anger,1,0,",
    "evaluate": "file,speaker,sex,fold,truth,emotion,confidence,anger\nsad/a.wav,,,1,sadness,anger,0.9,0.9",
}


@pytest.mark.parametrize("kind", RESULTS)
@pytest.mark.parametrize("saved", ["as written", "semicolons", "cp1258", "xlsx", "in a subfolder"])
def test_results_are_never_found_as_a_manifest(tmp_path, kind, saved):
    folder, text = make(tmp_path / "c", "sad/a.wav"), RESULTS[kind]
    if saved == "xlsx":
        workbook(folder / "results.xlsx", Sheet1=csv.reader(text.splitlines()))
    elif saved == "semicolons":
        (folder / "results.csv").write_text("\ufeff" + text.replace(",", ";").replace("0.", "0,"), "utf-8")
    else:
        content = text.replace("a.wav", "é.wav").encode("cp1258", "replace") if saved == "cp1258" else text.encode()
        (folder / ("sad/results.csv" if saved == "in a subfolder" else "results.csv")).write_bytes(content)
    assert told(folder) == [("sadness", None)]


@pytest.mark.parametrize("command", ["predict", "timeline", "timeline --summary", "moments --by anger"])
def test_todays_results_are_not_found_as_a_manifest(tmp_path, command):
    write_wav(tmp_path / "bored/a.wav", voice())
    (tmp_path / "out.csv").write_text(run_cli(*command.split(), ".", "--format", "csv", cwd=tmp_path).stdout)
    found = load_corpus(tmp_path)
    assert found.labels == ["boredom"]
    assert "own results" in found.readings[1]


def test_results_are_labels_only_when_chosen(tmp_path):
    table = "file,duration,emotion,confidence,anger,error,Mine\nsad/a.wav,1,anger,1,1,,calm"
    folder = make(tmp_path, "sad/a.wav", table=table)
    assert told(folder / "labels.csv") == [("anger", None)]
    assert told(folder, columns={"emotion": "mine"}) == [("calm", None)]
    (folder / "labels.csv").write_text("file,duration,emotion,confidence\nsad/a.wav,1,anger,1")
    with pytest.raises(CorpusError, match="may hold vocaps's own results"):
        load_corpus(folder)
    (folder / "labels.csv").write_text("file,emotion,confidence\nsad/a.wav,anger,1")
    assert told(folder) == [("anger", None)]


def test_a_manifest_outranks_a_public_corpus_s_names_and_keeps_its_speakers(tmp_path):
    table = "file,emotion,speaker\n03a01Fa.wav,calm,3\n08a01Wa.wav,tense,8"
    folder = make(tmp_path, "03a01Fa.wav", "08a01Wa.wav", "09a01Wa.wav", table=table)
    assert told(folder) == [("calm", "emodb/03"), ("tense", "emodb/08")]
    assert [emotion for emotion, _ in told(folder, layout="emodb")] == ["happiness", "anger", "anger"]


@pytest.mark.parametrize("second", ["03-01-02-01-03-01-07.wav", "03-01-02-01-01-01-07.wav"])
def test_borrowed_names_do_not_make_a_public_corpus(tmp_path, second):
    table = f"file,emotion,speaker\n03-01-01-01-01-01-07.wav,happy,07\n{second},sad,07"
    folder = make(tmp_path / "mine", "03-01-01-01-01-01-07.wav", second, table=table)
    assert told(folder) == [("happiness", "mine/07"), ("sadness", "mine/07")]


def test_borrowed_names_give_no_labels(tmp_path):
    make(tmp_path, "03-01-01-01-01-01-07.wav", "03-01-01-01-02-01-07.wav", "03-01-01-01-03-01-30.wav")
    with pytest.raises(CorpusError, match="cannot tell the emotions"):
        load_corpus(tmp_path)


@pytest.mark.parametrize("folders", [("sad", "happy"), ("low", "high")])
def test_folders_that_contradict_the_names_need_a_choice(tmp_path, folders):
    make(tmp_path, f"{folders[0]}/03a01Ta.wav", f"{folders[0]}/03a01La.wav", f"{folders[1]}/03a01Fa.wav")
    with pytest.raises(CorpusError, match="--layout emodb or --layout folders"):
        load_corpus(tmp_path)
    assert len(load_corpus(tmp_path, layout="emodb").labels) == 3
    assert len(found := set(told(tmp_path, layout="folders"))) == 2
    assert {speaker for _, speaker in found} == {"emodb/03"}


@pytest.mark.parametrize(
    ("names", "table", "message"),
    [
        (["audio/a.wav"], None, "cannot tell"),
        (["train/a.wav", "test/b.wav"], None, "cannot tell"),
        (["An/sad.wav", "An/happy.wav", "Chi/sad.wav", "Chi/happy.wav"], None, "cannot tell"),
        (["x/a.wav", "y/b.wav"], "Datei,Gefühl\nx/a.wav,Wut", "among Datei, Gefühl with --column"),
        (["03a01Fa.wav"], "03a01Fa.wav,sad", "lists the recordings"),
    ],
)
def test_what_may_not_be_labels_is_not_guessed(tmp_path, names, table, message):
    with pytest.raises(CorpusError, match=message):
        load_corpus(make(tmp_path, *names, table=table))


def test_columns_are_named_and_can_be_chosen(tmp_path, caplog):
    table = "Datei,Gefühl,Talker,Wer,Notes\na.wav,Wut,1,An,loud"
    folder = make(tmp_path / "c", "a.wav", table=table)
    with caplog.at_level(logging.INFO, "vocaps"):
        found = load_corpus(folder, columns={"file": "datei", "emotion": "GEFÜHL"})
    assert "file=Datei, emotion=Gefühl, speaker=Talker; not used: Wer, Notes" in caplog.text
    assert (found.clips[0].speaker, found.inputs) == ("1", [folder / "labels.csv", folder / "a.wav"])
    chosen = ["--column", "file=Datei", "--column", "emotion=Gefühl", "--column", "speaker=Wer"]
    shown = run_cli("corpus", folder, *chosen, "--map", "wut=Angry").stdout
    assert shown.split()[-6:] == ["speaker", "anger", "c/An", "1", "all", "1"]
    with pytest.raises(VocapsError, match="no column 'Who': there are Datei"):
        load_corpus(folder, columns={"file": "Datei", "emotion": "Gefühl", "speaker": "Who"})


def test_ratings_are_not_classes_but_codes_are(tmp_path):
    folder = make(tmp_path, "a.wav", "b.wav", table="file;label\na.wav;0,8\nb.wav;2")
    with pytest.raises(CorpusError, match="ratings, not classes"):
        load_corpus(folder)
    (folder / "labels.csv").write_text("file,label\na.wav,0\nb.wav,1.0")
    assert load_corpus(folder).labels == ["0", "1"]


def test_like_named_folders_stay_apart_and_one_folder_s_manifests_together(tmp_path):
    for language, number in (("vi", 0), ("de", 1)):
        write_wav(tmp_path / language / "data/a.wav", take(number))
        (tmp_path / language / "data/train.csv").write_text("file,emotion,speaker\na.wav,sad,01")
    assert told([tmp_path / "vi/data", tmp_path / "de/data"]) == [("sadness", "vi-data/01"), ("sadness", "de-data/01")]
    write_wav(tmp_path / "vi/data/b.wav", take(2))
    (tmp_path / "vi/data/test.csv").write_text("file,emotion,speaker\nb.wav,sad,1")
    assert told([tmp_path / "vi/data/train.csv", tmp_path / "vi/data/test.csv"]) == [("sadness", "data/01")] * 2
    with pytest.raises(CorpusError, match="name the manifests to use"):
        load_corpus(tmp_path / "vi/data")


def test_train_and_test_folders_are_one_corpus(tmp_path):
    make(tmp_path / "c", "train/a.wav", "test/a.wav")
    for part in ("train", "test"):
        (tmp_path / "c" / part / "metadata.csv").write_text("file_name,label,speaker\na.wav,sad,An")
    assert told([tmp_path / "c/train", tmp_path / "c/test"]) == [("sadness", "c/An")] * 2
    with pytest.raises(CorpusError, match="name the manifests to use"):
        load_corpus(tmp_path / "c")


def workbook(path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_workbook_is_read_as_it_shows(tmp_path):
    folder = make(tmp_path / "c", "audio/007.wav", "audio/008.wav")
    rows = [
        ["My study"],
        ["File", "Emotion", "Participant", "Start", "End"],
        [7, "Sad", 3.0, datetime.time(0, 0, 0, 250_000), datetime.timedelta(seconds=0.75)],
        ["audio/008.wav", '="ang"&"ry"', None, 0.5],
    ]
    book = workbook(path := folder / "labels.xlsx", Notes=[["read me"]], Data=rows)
    book["Data"]["C3"].number_format = "00"
    book["Data"].merge_cells("C3:C4")
    book.save(path)
    (folder / "~$labels.xlsx").write_bytes(b"lock")
    with pytest.raises(VocapsError, match="row 4: the formula for the emotion has no value"):
        load_corpus(folder)
    with zipfile.ZipFile(path) as parts:
        members = {name: parts.read(name) for name in parts.namelist()}
    with zipfile.ZipFile(path, "w") as parts:  # As a spreadsheet saves it, with the formula's value.
        for name, content in members.items():
            computed = content.replace(b'<c r="B4"', b'<c r="B4" t="str"').replace(b"<v />", b"<v></v>")
            parts.writestr(name, computed.replace(b"<v/>", b"<v></v>").replace(b"<v></v>", b"<v>angry</v>"))
    assert [(clip.emotion, clip.speaker, clip.start, clip.end) for clip in load_corpus(folder).clips] == [
        ("sadness", "03", 0.25, 0.75),
        ("anger", "03", 0.5, None),
    ]


def test_one_of_several_sheets_is_chosen_by_name(tmp_path):
    folder, header = make(tmp_path, "a.wav"), ["file", "emotion"]
    workbook(folder / "l.xlsx", First=[header, ["a.wav", "sad"]], Second=[header, ["a.wav", "calm"]])
    with pytest.raises(VocapsError, match=r"several sheets.*l\.xlsx#Second"):
        load_corpus(folder)
    assert told(folder / "l.xlsx#Second") == [("calm", None)]
    (folder / "l.xlsx").write_bytes(b"not a workbook")
    with pytest.raises(VocapsError, match="as an Excel workbook"):
        load_corpus(folder)


DB_YAML = """
schemes:
  feeling: {dtype: str, labels: [anger, sadness]}
  noise: {dtype: str, labels: [car, rain]}
  emotion.confidence: {dtype: float}
  speaker: {dtype: int, labels: {1: {gender: male}, 2: {gender: female}}}
tables:
  background: {type: filewise, columns: {label: {scheme_id: noise}}}
  emotion.annotator1: {type: filewise, columns: {answer: {scheme_id: feeling}}}
  emotion.gold: {type: filewise, columns: {answer: {scheme_id: feeling}, sure: {scheme_id: emotion.confidence}}}
  turns: {type: segmented, columns: {who: {scheme_id: speaker}}}
"""


@pytest.mark.parametrize("storage", ["csv", "parquet"])
def test_audformat_is_read_by_its_schemes(tmp_path, storage):
    pandas = pytest.importorskip("pandas")
    folder, files = make(tmp_path / "db", "a.wav", "b.wav", table=DB_YAML, name="db.yaml"), ["a.wav", "b.wav"]

    def save(table, **columns):
        frame = pandas.DataFrame({"file": files, **columns})
        getattr(frame, f"to_{storage}")(folder / f"db.{table}.{storage}", index=False)

    save("background", label=["car", "rain"])
    save("emotion.annotator1", answer=["anger", "anger"])
    save("emotion.gold", answer=["anger", "sadness"], sure=[0.5, 1])
    save("turns", start=pandas.to_timedelta(["0s", "0.1s"]), end=pandas.to_timedelta(["0.9s", None]), who=[1, 2])
    with pytest.raises(CorpusError, match=r"from emotion\.annotator1/answer, emotion\.gold/answer$"):
        load_corpus(folder)
    expected = [("anger", "db/1"), ("sadness", "db/2")]
    assert told(folder, columns={"emotion": "emotion.gold"}) == told(folder / f"db.emotion.gold.{storage}") == expected
    save("emotion.annotator1", answer=["anger", None])
    assert told(folder) == expected
    assert [clip.sex for clip in load_corpus(folder).clips] == ["male", "female"]


def test_labels_are_renamed_before_they_are_chosen():
    clips = [Clip(Path(label), label, "c") for label in ("Colère", "colère", "Gioia", "anger", "sadness")]
    renamed = relabelled(clips, {"COLE\u0300RE": "Angry", "sad": "Gioia", "gioia": "sad"}, ["anger", "sadness"])
    assert [(clip.path.name, clip.emotion) for clip in renamed] == [
        ("Colère", "anger"), ("colère", "anger"), ("Gioia", "sadness"), ("anger", "anger"),
    ]  # fmt: skip
    with pytest.raises(CorpusError, match=r"Rabbia.* there are Colère, Gioia, anger, sadness"):
        relabelled(clips, {"Rabbia": "anger"}, None)
    voted = replace(clips[3], votes=(("anger", 0.5), ("sadness", 0.25), ("fear", 0.25)))
    assert relabelled([voted, clips[4]], {"anger": "bad", "sad": "bad"}, None)[0].votes == (
        ("bad", 0.75),
        ("fear", 0.25),
    )


def test_rows_may_hold_paths_bytes_dicts_and_arrays(tmp_path):
    paths = [write_wav(tmp_path / f"{number}.wav", take(number)) for number in range(3)]
    audios = [
        paths[0],
        paths[1].read_bytes(),
        {"bytes": None, "path": str(paths[2])},
        {"array": take(3), "sampling_rate": 16_000, "path": "d.wav"},
        (take(4), 16_000),
        take(5),
        b"not audio",
    ]
    rows = ({"audio": one, "label": "sad", "speaker": at % 2, "sampling_rate": 16_000} for at, one in enumerate(audios))
    found = load_corpus(rows)
    assert [clip.speaker_id for clip in found.clips] == ["rows/0", "rows/1"] * 3
    for number, clip in enumerate(found.clips):
        np.testing.assert_allclose(clip.read(), take(number), atol=1e-3)
    assert [found.clips[3].name, found.skipped[0].name] == ["row 4 (d.wav)", "row 7"]


def test_a_dataframe_and_its_parquet_file_read_alike(tmp_path):
    pandas = pytest.importorskip("pandas")
    audios = [{"bytes": write_wav(tmp_path / "a.wav", take(at)).read_bytes(), "path": "a.wav"} for at in range(3)]
    frame = pandas.DataFrame({"path": "gone.wav", "audio": audios, "label": [0, 1, None], "corpus": "mine", "spk": 3})
    frame.to_parquet(tmp_path / "rows.parquet")
    assert told(frame) == told(tmp_path / "rows.parquet") == [("0", "mine/3"), ("1", "mine/3")]


def test_a_dataset_s_class_numbers_get_their_names():
    class Dataset(list):
        features = {"label": type("ClassLabel", (), {"names": ["sad", "happy"]})}  # noqa: RUF012

    assert told(Dataset([{"file": vocaps.SAMPLE, "label": 1}, {"file": vocaps.SAMPLE, "label": -1}])) == [
        ("happiness", None)
    ]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (None, {}, "expected folders or manifests"),
        ([], {}, "none was given"),
        ({"train": []}, {}, "one split"),
        ([("a.wav", "sad")], {}, "item 1 is of type tuple"),
        ([{"x": "a.wav", "y": "sad"}], {}, "choose among x, y with columns="),
        ([{"audio": np.ones(9000), "label": "sad"}], {}, "without a rate"),
        ([{"file": "a.wav", "label": "sad"}, 3], {}, "row 2: expected a dict"),
        (".", {"columns": ["speaker"]}, "columns must be a dict"),
        (".", {"columns": {"Talker": "speaker"}}, "not among the fields"),
        (".", {"layout": "iemocap"}, "choose from"),
        (".", {"emotions": "anger"}, "must be a list"),
    ],
)
def test_wrong_input_says_what_was_expected(given, options, message):
    with pytest.raises(CorpusError, match=message):
        load_corpus(given, **options)


def test_lost_audio_is_named_also_from_the_cache(tmp_path, caplog):
    path = write_wav(tmp_path / "sad/a.wav", voice())
    path.write_bytes(path.read_bytes()[:40_000])
    for _ in range(2):
        found = load_corpus(tmp_path)
        assert found.clips[0].warnings == tuple(vocaps.load().predict(path).warnings) != ()
    found.warn()
    assert f"{path}: {found.clips[0].warnings[0]}" in caplog.text


def test_every_corpus_is_trained_on():
    speakers = [*(("many", str(number)) for number in range(6)), ("one", "1"), ("none", None)]
    clips = [Clip(Path(f"{who}{at}"), "ab"[at % 2], *who) for who in speakers for at in range(4)]
    for seed in range(5):
        assert {clip.corpus for clip in split_validation(clips, seed)[1]} == {"many"}
