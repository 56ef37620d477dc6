"""What a report records, a corpus's own split, and scores by column."""

import base64
import html
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from commands import command, csv_rows

import vocaps
from vocaps import CorpusError, audio
from vocaps.corpus import Clip, load_corpus
from vocaps.evaluation.audit import Audit
from vocaps.evaluation.breakdown import groups
from vocaps.evaluation.protocols import Fold
from vocaps.training.recipes import choose_recipe

MODEL = Path(__file__).parent / "fixtures/format-1/prototypes.onnx"
SPLIT = {"An": "Train", "Bình": "training", "Chi": "DEV", "Dũng": "test "}


@pytest.fixture(scope="module")
def quick(tiny_whisper):
    return choose_recipe("transfer-linear", encoder=str(tiny_whisper), epochs=2)


@pytest.fixture
def manifest(toy_corpus, tmp_path):
    """Writes a manifest of the toy clips. Each further column is a function of the clip."""

    def write(name="c/labels.csv", only=lambda clip: True, **columns):
        columns = {"emotion": lambda clip: clip.emotion, "speaker": lambda clip: clip.speaker} | columns
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        rows = [",".join(["file", *columns])]
        for clip in filter(only, load_corpus(toy_corpus).clips):
            shutil.copy(clip.path, path.parent)
            rows.append(",".join([clip.path.name, *(str(cell(clip)) for cell in columns.values())]))
        path.write_text("\n".join(rows), encoding="utf-8")
        return path

    return write


def page_of(folder):
    return html.unescape((folder / "report.html").read_text(encoding="utf-8"))


def test_a_report_records_its_run_and_the_command_repeats_it(toy_corpus, tiny_whisper, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    options = {"recipe": "transfer-linear", "encoder": tiny_whisper, "epochs": 2, "seed": 7, "only_fold": 2}
    report = vocaps.evaluate(toy_corpus, tmp_path, label_map={"buồn": "sad"}, **options)
    recorded = [report[key] for key in ("version", "recipe", "encoder", "seed")]
    assert recorded == [vocaps.__version__, "transfer-linear", str(tiny_whisper), 7]
    page, written = page_of(tmp_path), (tmp_path / "report.json").read_text(encoding="utf-8")
    assert all(text in page for text in (*recorded[:3], "seed 7", report["command"], "Learning curves"))
    assert "hf_secret" not in page + written
    (tmp_path / "report.json").unlink()
    assert command(*shlex.split(report["command"])[1:]).status == 0
    assert (tmp_path / "report.json").read_text(encoding="utf-8") == written


def test_a_scored_models_report_has_the_chance_level_and_no_split_curve_or_sound(manifest, tmp_path_factory):
    corpus = manifest(only=lambda clip: clip.emotion == "buồn" or clip.text == "câu 0")
    report = vocaps.evaluate(corpus, out := tmp_path_factory.mktemp("out"), model=MODEL)
    assert (report["chance"], report["learning_curves"]) == ({"uar": 0.5, "accuracy": 0.75}, [])
    assert (report["recipe"], report["model_checksum"]) == ("transfer", vocaps.load(MODEL).checksum)
    assert "chance is 75.0" in page_of(out)
    assert not re.search("split|Learning curves|<audio", page_of(out))
    assert "split" not in Audit().findings(trained=False)[0]


def test_the_mistakes_can_be_played_on_request(manifest, tmp_path):
    corpus = manifest(emotion=lambda clip: "buồn" if clip.path.stem == "An vui vẻ 2" else clip.emotion)
    assert command("evaluate", corpus, "--model", MODEL, "--sound", "--out", tmp_path).status == 0
    (data,) = re.findall('src="data:audio/webm;base64,([^"]+)"', page_of(tmp_path))
    heard, original = audio.read(base64.b64decode(data)), audio.read(corpus.parent / "An vui vẻ 2.wav")
    assert (len(heard), heard.std()) == (pytest.approx(len(original), abs=1600), pytest.approx(original.std(), rel=0.3))
    assert "media-src data:" in page_of(tmp_path)
    assert data not in (tmp_path / "report.json").read_text(encoding="utf-8")


def test_a_manifests_own_split_is_kept_to_by_evaluate_and_train(manifest, quick, tmp_path):
    corpus = manifest(Partition=lambda clip: SPLIT[clip.speaker])
    report = vocaps.evaluate(corpus, tmp_path / "out", recipe=quick, protocol="manifest")
    assert (list(report["by_speaker"]), report["audit"]["speaker_independent"]) == (["c/Dũng"], True)
    model = vocaps.train(corpus, tmp_path / "m.onnx", recipe=quick, protocol="manifest")
    assert (model.info.speakers, model.info.validation_speakers) == (["c/An", "c/Bình", "c/Chi"], ["c/Chi"])
    scored = vocaps.evaluate(corpus, tmp_path / "scored", model=model, protocol="manifest")
    assert (scored["clips"], scored["audit"]["leaking"]) == (6, False)
    assert csv_rows(tmp_path / "scored/predictions.csv") == csv_rows(tmp_path / "out/predictions.csv")


def test_a_manifests_own_split_is_audited(manifest, quick, tmp_path):
    corpus = manifest(split=lambda clip: "test" if clip.text == "câu 0" else "train")
    with corpus.open("a", encoding="utf-8") as file:
        file.write("\nAn buồn 0.wav,buồn,An,train")
    report = vocaps.evaluate(corpus, tmp_path / "out", recipe=quick, protocol="manifest")
    audit = report["audit"]
    assert (report["clips"], audit["leaking"], audit["shared_speakers"], audit["duplicates_removed"]) == (8, True, 4, 1)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "gives no split"),
        ({"split": lambda clip: "train"}, "no usable test clips"),
        ({"split": lambda clip: SPLIT[clip.speaker].replace("DEV", "tset")}, "Chi buồn 0.wav is 'tset'"),
        ({"split": lambda clip: SPLIT[clip.speaker].replace("DEV", "")}, "Chi buồn 0.wav is empty"),
    ],
)
def test_an_unclear_split_is_refused(manifest, tmp_path, columns, message):
    with pytest.raises(CorpusError, match=message):
        vocaps.evaluate(manifest(**columns), tmp_path / "out", model=MODEL, protocol="manifest")


def test_manifests_names_and_audformats_splits_give_the_split(manifest, tmp_path):
    paths = [manifest(f"c/{name}.csv", lambda clip, who=who: clip.speaker == who) for name, who in
             (("db.a", "An"), ("db.b", "Chi"), ("labels_train", "An"), ("test", "Chi"))]  # fmt: skip
    tables = "".join(f" {name}: {{split_id: s{name}, columns: {{emotion: {{}}}}}}\n" for name in "ab")
    header = "splits: {sa: {type: train}, sb: {type: test}}\nschemes: {speaker: {labels: {An: {age: 30}}}}\ntables:\n"
    (tmp_path / "c/db.yaml").write_text(header + tables.replace("{}}", "{}, speaker: {scheme_id: speaker}}"))
    for corpus in (paths[2:], tmp_path / "c/db.yaml"):
        clips = load_corpus(corpus, keep=["split", "age"]).clips
        assert {(clip.speaker, clip.split) for clip in clips} == {("An", "train"), ("Chi", "test")}
    assert {name: len(members) for name, members in groups(clips, "age").items()} == {"30": 6, "(empty)": 6}


def test_scores_are_broken_down_by_any_column(manifest, tmp_path):
    corpus = manifest(
        emotion=lambda clip: "buồn" if clip.speaker == "An" else clip.emotion,
        Age=lambda clip: {"An": 9, "Bình": 31, "Chi": "31.0", "Dũng": ""}[clip.speaker],
        language=lambda clip: "<b>vi" if clip.text == "câu 0" else "de",
    )
    report = vocaps.evaluate(corpus, tmp_path / "out", model=MODEL, by=["age", "language"])
    ages = [(age, row["clips"], row["speakers"], row["accuracy"]) for age, row in report["by_column"]["age"].items()]
    assert ages == [("9", 6, 1, 0.5), ("31", 12, 2, 1), ("(empty)", 6, 1, 1)]
    assert "<tr><th>&lt;b&gt;vi</th><td>8</td>" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    refused = command("evaluate", corpus, "--model", MODEL, "--by", "accent", "--out", tmp_path / "out")
    assert re.search("--by accent: no clip.*not used: Age, language", refused.stderr)


def test_many_different_numbers_are_grouped_into_ranges():
    clips = [Clip(Path("a"), "a", "c", cells=(("age", str(age)),)) for age in range(1, 41)]
    assert groups(clips, "age") == {f"{at + 1} to {at + 10}": list(range(at, at + 10)) for at in (0, 10, 20, 30)}


def test_an_augmented_copy_of_a_test_clip_is_taken_out_of_training():
    test, copy, other = (Clip(Path(name), "a", "c", name, key=name, sound=name) for name in ("test", "copy", "other"))
    audit, fold = Audit(), Fold([replace(copy, take="test"), other], [replace(test, take="test")])
    assert audit.check_fold(fold, remove_duplicates=True).train == [other]
    assert (audit.leaking, audit.copies_removed) == (False, {"copy"})


def test_a_folder_of_the_same_name_is_another_corpus_unless_it_holds_the_same_sound(manifest, quick, tmp_path):
    def part(name, speakers, texts):
        chosen = lambda clip: clip.speaker in speakers and clip.text[-1] in texts  # noqa: E731
        return manifest(name, chosen, speaker=lambda clip: speakers.index(clip.speaker))

    def seen_speakers(corpus):
        return vocaps.evaluate(corpus, tmp_path / "out", model=model)["audit"]["seen_speakers"]

    first, second = part("vi/data/a.csv", ["An", "Bình"], "01"), part("de/data/a.csv", ["Chi", "Dũng"], "012")
    later = part("vi/data/b.csv", ["An", "Bình"], "2")
    model = vocaps.train(first, tmp_path / "m.onnx", recipe=quick)
    assert [seen_speakers(one) for one in (second, later, part("moved/data/a.csv", ["An", "Bình"], "12"))] == [0, 2, 2]
    model = vocaps.train([first, second], tmp_path / "m.onnx", recipe=quick)
    assert ("vi-data/0" in model.info.speakers, seen_speakers(later)) == (True, 2)
