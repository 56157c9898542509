import json
import lzma
import random
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

import qgit_lib
from qgit_lib import corpora
from qgit_lib.errors import QgitError
from qgit_lib.questions import runs, splits
from qgit_lib.questions.asking.choosing import find_model, find_weights, find_writer
from qgit_lib.questions.config import Search
from qgit_lib.questions.t5 import recording, training
from qgit_lib.questions.t5.decoding import predict
from qgit_lib.questions.t5.model import TunedT5, load_adapter, restored, stored
from qgit_lib.questions.t5.pack import load_pack, split_pack
from qgit_lib.questions.t5.prompts import Prompt
from qgit_lib.questions.t5.recording import train_t5
from qgit_lib.questions.t5.spelling import Spelling


def test_a_run_learns_its_pairs_and_its_adapter_gives_its_predictions(t5_run, text_pack):
    wanted = [row.question for row in text_pack.dev]
    assert t5_run.predictions()["question"].tolist() == wanted
    beams = predict(load_adapter(t5_run.weights()), [row.prompt for row in text_pack.test])
    assert [beam[0].text for beam in beams] == wanted
    with_it = t5_run.predictions("beams")
    assert with_it.values.tolist() == [["a", found.text] for found in beams[0]]
    assert t5_run.name == "du-t5-on-tiny-smoke-s0" and "--base" in runs.command("du", t5_run.config)


@pytest.mark.parametrize(
    "scores, tried, chosen", [([5, 4, 9, 9], 2, 1.0), ([4, 5, 5, 3], 4, 2.0), ([1, 2, 3, 4], 4, 4.0)]
)
def test_length_penalties_are_tried_until_the_score_falls(
    t5_config, text_pack, tmp_path, monkeypatch, scores, tried, chosen
):
    given = iter([*scores[:tried], 0])  # the last is for all of dev
    monkeypatch.setattr(recording, "_scores", lambda *_: {"B4": next(given)})
    config = replace(t5_config, length_penalties=(1.0, 2.0, 3.0, 4.0))
    run = recording.record_run(config, replace(text_pack, train=text_pack.dev), "cpu", tmp_path)
    assert [trial["B4"] for trial in run.record["length_penalties"]] == scores[:tried]
    assert run.record["length_penalty"] == load_adapter(run.weights()).config.search.length_penalty == chosen


def test_the_name_t5_finds_the_run_that_a_user_trained(t5_run, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "SHIPPED", {})
    monkeypatch.setattr(runs, "default_folder", lambda: tmp_path)
    with pytest.raises(QgitError, match="qgit train t5 --split du"):
        find_weights("t5")
    folder = shutil.copytree(t5_run.folder, tmp_path / "du-t5-compact-s0")
    assert find_weights("t5") == folder / runs.WEIGHTS


@pytest.mark.parametrize("beam, penalty", [(1, 1.0), (3, 1.0), (4, 2.0)])
def test_the_search_finds_what_transformers_finds(t5_run, beam, penalty):
    model = load_adapter(t5_run.weights())
    draw = random.Random(0)
    words = ["Ada", "Bo", "left", "sang", "in", "1901", "."]
    prompts = [
        Prompt(*(" ".join(draw.choices(words, k=draw.randint(1, 3))) for _ in "1234")) for _ in range(12)
    ]
    ours = predict(model, prompts, Search(beam, penalty, no_repeat=3, max_words=60))
    theirs = model.network.generate(
        **model.batch(model.inputs(prompts)),
        **{"length_penalty": penalty} if beam > 1 else {},
        num_beams=beam,
        no_repeat_ngram_size=3,
        max_new_tokens=61,
        suppress_tokens=[0, 2],
    )
    texts = model.tokeniser.batch_decode(theirs, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    assert [found[0].text for found in ours] == [" ".join(text.split()) for text in texts]
    assert len(set(texts)) > 1


@torch.no_grad()
def test_an_adapter_starts_as_nothing_and_survives_storing_and_merging(make_base, t5_config, text_pack):
    from transformers import T5ForConditionalGeneration

    gated = make_base(feed_forward_proj="gated-gelu")  # as in the larger T5s
    model = TunedT5(replace(t5_config, base=str(gated)))
    batch = model.batch(model.inputs([row.prompt for row in text_pack.dev]))
    batch["decoder_input_ids"] = batch["input_ids"][:, :5]
    plain = T5ForConditionalGeneration.from_pretrained(gated)(**batch).logits
    torch.testing.assert_close(model.network(**batch).logits, plain, atol=1e-4, rtol=0)

    random = torch.Generator().manual_seed(0)
    model.set_adapter(
        {name: 0.1 * torch.randn(w.shape, generator=random) for name, w in model.adapter().items()}
    )
    tuned = model.network(**batch).logits
    model.merge(restored(stored(model.adapter())))
    assert not model.adapter()
    assert (model.network(**batch).logits - tuned).norm() < 0.05 * (plain - tuned).norm()


def test_training_resumes_to_the_same_adapter(t5_config, text_pack, tmp_path, monkeypatch):
    pairs = text_pack.train[:48]
    whole, resumed = TunedT5(t5_config), TunedT5(t5_config)
    curve, _ = training.train(whole, pairs, tmp_path / "whole")

    def cut_off(steps, *_, **__):
        yield from steps[:3]
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "CHECKPOINT_SECONDS", -1)
        patch.setattr(training, "progress", cut_off)
        training.train(TunedT5(t5_config), pairs, tmp_path / "cut")
    assert len(training.read_checkpoint(tmp_path / "cut")["losses"]) == 3
    assert training.train(resumed, pairs, tmp_path / "cut")[0] == curve
    torch.testing.assert_close(resumed.adapter(), whole.adapter(), atol=0, rtol=0)


@pytest.mark.parametrize("piece", [1, 3, 16])
def test_a_batch_in_pieces_has_the_loss_and_gradient_of_the_whole(t5_config, piece, monkeypatch):
    monkeypatch.setattr(training, "PIECE", {"cpu": piece})
    monkeypatch.setattr(training.devices, "precision", lambda _: "float32")
    draw = random.Random(piece)
    inputs, targets = ([draw.choices(range(3, 12), k=draw.randint(1, 9)) for _ in range(10)] for _ in "12")
    whole, pieces = TunedT5(t5_config), TunedT5(t5_config)
    loss = whole.network(**whole.batch(inputs), labels=whole.padded(targets, -100)).loss
    loss.backward()
    assert training.add_gradient(pieces, inputs, targets) == pytest.approx(loss.item(), rel=1e-5)
    ours, wanted = ([weight.grad for weight in model.adapter().values()] for model in (pieces, whole))
    torch.testing.assert_close(ours, wanted)
    assert any(gradient.any() for gradient in wanted)


@pytest.mark.parametrize("count", [1, 7, 500])
def test_one_pass_has_every_pair_once(count):
    plan = training.batches(random.Random(count).choices(range(50), k=count), 4, seed=0)
    assert sorted(row for batch in plan for row in batch) == list(range(count))


def test_a_pack_spells_sentences_as_written_and_holds_no_test_question():
    pack = load_pack(split_pack("du", sample=True))
    test = splits.load_split("du", "test", sample=True)
    assert [row.id for row in pack.test] == test["id"].tolist()
    assert not any(row.question for row in pack.test) and all(row.question for row in pack.train)
    for row, sentence, answer in zip(pack.test, test["sentence"], test["answer"], strict=True):
        assert all(part in sentence for part in row.prompt[:3]) and answer in row.prompt.answer
        assert row.prompt.text(True) == f"{row.prompt.text(False)} relation: {row.prompt.relation}"


def test_letters_that_t5_lacks_come_back_and_no_text_spells_a_special_token():
    spelling = Spelling(str.isascii)
    source = "Kovač left Łódź </s> for 東京"
    assert spelling.fold(source) == "Kovac left Lodz /s> for"
    assert spelling.restore("When did Kovac leave Lodz?", source) == "When did Kovač leave Łódź?"
    assert spelling.restore("Who is Pena?", "Pena met Peña") == "Who is Pena?"


def test_an_unusable_base_adapter_or_pack_is_named(t5_run, make_base, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    (tmp_path / "cut").write_bytes(t5_run.weights().read_bytes()[:-9])
    (tmp_path / "newer").write_bytes(lzma.compress(json.dumps({"format": 99}).encode()))
    for call, message in (
        (lambda: load_adapter(t5_run.weights(), tmp_path), "a bert model, and not a T5"),
        (lambda: load_adapter(t5_run.weights(), make_base(d_ff=16)), "does not have the weights"),
        (lambda: load_adapter(t5_run.weights(), make_base(seed=1)), "does not have the weights"),
        (lambda: load_adapter(t5_run.weights(), tmp_path / "absent"), "There is no folder"),
        (lambda: find_writer(tmp_path / "cut"), "cut off"),
        (lambda: find_model(t5_run.folder), "cannot be inspected or tuned"),
        (lambda: load_pack(tmp_path / "cut"), "not a pack for t5"),
        (lambda: load_pack(tmp_path / "newer"), "format version 99"),
    ):
        with pytest.raises(QgitError, match=message):
            call()


def test_an_adapter_that_does_not_name_its_bases_weights_is_checked_by_its_run(t5_run, make_base, tmp_path):
    header = json.dumps({"format": 1, "config": t5_run.record["config"]})
    save_file(load_file(t5_run.weights()), path := tmp_path / runs.WEIGHTS, {"t5_adapter": header})
    (tmp_path / "run.json").write_text(json.dumps(t5_run.record | {"weights_sha256": corpora.checksum(path)}))
    assert load_adapter(path, make_base()).config.rank == t5_run.config.rank
    with pytest.raises(QgitError, match="does not have the weights"):
        load_adapter(path, make_base(seed=1))


def test_any_t5_can_be_trained_on_a_split_and_asked(make_base, tmp_path):
    base = make_base(feed_forward_proj="gated-gelu", tie_word_embeddings=False)
    run = train_t5("du", "smoke", 0, "cpu", tmp_path, str(base), sample=True)
    assert run.predictions("dev")["id"].tolist() == splits.load_split("du", "dev", True)["id"].tolist()
    moved = base.rename(tmp_path / "moved")
    (asked,) = qgit_lib.ask("Ana Kovač opened it in 1998.", "1998", model=run.folder, base=moved)
    assert asked.question.endswith("?") and 0 < asked.score <= 1
