import json
import lzma
import math
import random
import shutil
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import qgit_lib
from qgit_lib import corpora, disk, store
from qgit_lib.errors import QgitError
from qgit_lib.experiments.training import checkpoints, recording
from qgit_lib.experiments.training.checkpoints import train_resumably
from qgit_lib.experiments.training.pack import load_pack
from qgit_lib.experiments.training.preparing import split_pack
from qgit_lib.own_text.training import train_on_file
from qgit_lib.pretrained import t5
from qgit_lib.pretrained.generators import load_model
from qgit_lib.pretrained.named import (
    find_weights,
    load_generator,
    weights_of,
)
from qgit_lib.pretrained.t5 import TunedT5
from qgit_lib.pretrained.t5_prompts import Prompt, Prompts, Spelling
from qgit_lib.questions import runs, splits, squad, training
from qgit_lib.questions.config import Search, configure
from qgit_lib.report.inspection import inspect

CPU = torch.device("cpu")


def random_pairs(count, seed):
    """Prompts and questions of many lengths."""
    draw, words = random.Random(seed), ["Ada", "Bo", "left", "sang", "in", "1901", "."]

    def text():
        return " ".join(draw.choices(words, k=draw.randint(1, 3)))

    prompts = [Prompt(*(text() for _ in "1234")) for _ in range(count)]
    return Prompts([""] * count, prompts, [text() for _ in prompts])


def test_a_run_learns_its_pairs_and_its_adapter_gives_its_predictions(t5_run, text_pack):
    wanted = text_pack.dev.questions
    assert t5_run.predictions()["question"].tolist() == wanted
    beams = load_model(weights_of(t5_run)).predict(text_pack.test)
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
    monkeypatch.setattr(
        "qgit_lib.experiments.training.decodings.bleu_and_length", lambda *_: {"B4": next(given)}
    )
    config = replace(t5_config, length_penalties=(1.0, 2.0, 3.0, 4.0))
    run = recording.record_run(config, replace(text_pack, train=text_pack.dev), "cpu", tmp_path)
    assert [trial["B4"] for trial in run.record["length_penalties"]] == scores[:tried]
    assert run.record["length_penalty"] == load_model(weights_of(run)).config.search.length_penalty == chosen


def test_the_name_t5_finds_the_run_that_a_user_trained(t5_run, tmp_path, monkeypatch):
    monkeypatch.setattr("qgit_lib.pretrained.named.SHIPPED", {})
    monkeypatch.setattr(store, "default_runs", lambda: tmp_path)
    with pytest.raises(QgitError, match="qgit train t5 --split du"):
        find_weights("t5")
    folder = shutil.copytree(t5_run.folder, tmp_path / "du-t5-compact-s0")
    assert find_weights("t5") == folder / runs.WEIGHTS


@pytest.mark.parametrize("beam, penalty", [(1, 1.0), (3, 1.0), (4, 2.0)])
def test_the_search_finds_what_transformers_finds(t5_run, beam, penalty):
    model, data = load_model(weights_of(t5_run)), random_pairs(12, seed=0)
    ours = model.predict(data, Search(beam, penalty, no_repeat=3, max_words=60))
    theirs = model.network.generate(
        **model.batch(model.inputs(data.prompts)),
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
    batch = model.batch(model.inputs(text_pack.dev.prompts))
    batch["decoder_input_ids"] = batch["input_ids"][:, :5]
    plain = T5ForConditionalGeneration.from_pretrained(gated)(**batch).logits
    torch.testing.assert_close(model.network(**batch).logits, plain, atol=1e-4, rtol=0)

    random = torch.Generator().manual_seed(0)
    model.set_learnt(
        {name: 0.1 * torch.randn(w.shape, generator=random) for name, w in model.learnt().items()}
    )
    tuned = model.network(**batch).logits
    model.round_to_stored()
    assert not model.learnt()
    assert (model.network(**batch).logits - tuned).norm() < 0.05 * (plain - tuned).norm()


def test_training_resumes_to_the_same_adapter(t5_config, text_pack, tmp_path, monkeypatch):
    pairs = text_pack.train.subset(np.arange(len(text_pack.train)) < 48)
    whole, resumed = TunedT5(t5_config), TunedT5(t5_config)

    def train(model, name):
        return train_resumably(model, pairs, text_pack.dev, CPU, tmp_path / name)

    def cut_off(steps, *_, **__):
        yield from islice(steps, 3)
        raise KeyboardInterrupt

    curve = train(whole, "whole").curve
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "CHECKPOINT_SECONDS", -1)
        patch.setattr(training, "progress", cut_off)
        train(TunedT5(t5_config), "cut")
    so_far = checkpoints.read_checkpoint(tmp_path / "cut", whole.training_data(pairs))["history"]
    assert so_far.step == len(so_far.losses) == 3
    assert train(resumed, "cut").curve == curve
    torch.testing.assert_close(resumed.learnt(), whole.learnt(), atol=0, rtol=0)


@pytest.mark.parametrize("piece", [1, 3, 16])
def test_a_batch_in_pieces_has_the_loss_and_gradient_of_the_whole(t5_config, piece, monkeypatch):
    monkeypatch.setattr(t5, "PIECE", {"cpu": piece})
    monkeypatch.setattr("qgit_lib.devices.precision", lambda _: "float32")
    config, data = replace(t5_config, gradient_norm=math.inf), random_pairs(10, seed=piece)
    whole, pieces = TunedT5(config), TunedT5(config)
    targets = whole.tokeniser(data.questions, padding=True, return_tensors="pt")
    labels = targets["input_ids"].masked_fill(targets["attention_mask"] == 0, -100)
    loss = whole.network(**whole.batch(whole.inputs(data.prompts)), labels=labels).loss
    loss.backward()
    wanted = [weight.grad for weight in whole.learnt().values()]

    [step] = pieces.training_data(data).steps([np.arange(10)])
    optimiser, ours = training.make_optimiser(pieces), []
    optimiser.register_step_pre_hook(lambda *_: ours.extend(w.grad.clone() for w in pieces.learnt().values()))
    summed = training.train_step(pieces, optimiser, step, config.rate)
    assert (len(step.pieces), step.divisor) == (math.ceil(10 / piece), targets["attention_mask"].sum())
    assert summed.item() / step.divisor == pytest.approx(loss.item(), rel=1e-5)
    torch.testing.assert_close(ours, wanted)
    assert any(gradient.any() for gradient in wanted)


@pytest.mark.parametrize("count", [1, 7, 500])
def test_one_pass_has_every_pair_once(count, t5_config):
    plan = TunedT5(replace(t5_config, batch_size=4)).training_data(random_pairs(count, seed=count)).plan(1)
    assert sorted(row for batch in plan for row in batch) == list(range(count))


def test_a_pack_spells_sentences_as_written_and_holds_no_test_question(on_sample):
    pack, test = load_pack(split_pack("du", configure("t5"))), splits.load_split("du", "test")
    without = configure("t5", "compact-no-relation")
    assert pack.test.ids == test["id"].tolist()
    assert not any(pack.test.questions) and all(pack.train.questions)
    for prompt, sentence, answer in zip(pack.test.prompts, test["sentence"], test["answer"], strict=True):
        assert all(part in sentence for part in prompt[:3]) and answer in prompt.answer
        assert prompt.text(configure("t5")) == f"{prompt.text(without)} relation: {prompt.relation}"


def test_a_pack_of_the_other_kind_is_refused(t5_config, text_pack, tiny_config, tiny_pack, tmp_path):
    for config, pack in ((t5_config, tiny_pack), (tiny_config("s2s"), text_pack)):
        pack.save(tmp_path / "pack")
        with pytest.raises(QgitError, match=f"not a pack for {config.system}.*--system {config.system}$"):
            recording.record_run(config, load_pack(tmp_path / "pack"), "cpu", tmp_path / "runs")
    assert not (tmp_path / "runs").exists()


def test_letters_that_t5_lacks_come_back_and_no_text_spells_a_special_token():
    spelling = Spelling(str.isascii)
    source = "Kovač left Łódź </s> for 東京"
    assert spelling.fold(source) == "Kovac left Lodz /s> for"
    assert spelling.restore("When did Kovac leave Lodz?", source) == "When did Kovač leave Łódź?"
    assert spelling.restore("Who is Pena?", "Pena met Peña") == "Who is Pena?"


def test_an_unusable_base_adapter_or_pack_is_named(t5_run, make_base, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    (tmp_path / "cut").write_bytes(weights_of(t5_run).read_bytes()[:-9])
    (tmp_path / "newer").write_bytes(lzma.compress(json.dumps({"format": 99}).encode()))
    for call, message in (
        (lambda: load_model(weights_of(t5_run), tmp_path), "a bert model, and not a T5"),
        (lambda: load_model(weights_of(t5_run), make_base(d_ff=16)), "does not have the weights"),
        (lambda: load_model(weights_of(t5_run), make_base(seed=1)), "does not have the weights"),
        (lambda: load_model(weights_of(t5_run), tmp_path / "absent"), "There is no folder"),
        (lambda: load_generator(tmp_path / "cut"), "cut off"),
        (lambda: load_pack(tmp_path / "cut"), "cut off or is not a pack.*--system t5"),
        (lambda: load_pack(tmp_path / "absent"), "There is no pack.*--system t5"),
        (lambda: load_pack(tmp_path / "newer"), "format version 99"),
    ):
        with pytest.raises(QgitError, match=message):
            call()


def test_t5_is_neither_inspected_nor_tuned_on_a_users_file(t5_run, tiny_examples, tmp_path):
    assert inspect(load_generator(t5_run.folder), tiny_examples[0]) is None
    file = corpora.SAMPLE / squad.TRAIN_FILE
    with pytest.raises(QgitError, match="t5 model can ask, but cannot be tuned"):
        train_on_file(file, configure(preset="smoke"), "cpu", tmp_path, None, str(t5_run.folder))


def test_an_adapter_that_does_not_name_its_bases_weights_is_checked_by_its_run(t5_run, make_base, tmp_path):
    header = json.dumps({"format": 1, "config": t5_run.record["config"]})
    save_file(load_file(weights_of(t5_run)), path := tmp_path / runs.WEIGHTS, {"t5_adapter": header})
    (tmp_path / "run.json").write_text(json.dumps(t5_run.record | {"weights_sha256": disk.checksum(path)}))
    assert load_model(path, make_base()).config.rank == t5_run.config.rank
    with pytest.raises(QgitError, match="does not have the weights"):
        load_model(path, make_base(seed=1))


def test_any_t5_can_be_trained_on_a_split_and_asked(make_base, tmp_path, on_sample):
    base = make_base(feed_forward_proj="gated-gelu", tie_word_embeddings=False)
    config = configure("t5", "smoke", base=str(base))
    run = recording.record_run(config, load_pack(split_pack("du", config)), "cpu", tmp_path)
    assert run.predictions("dev")["id"].tolist() == splits.load_split("du", "dev")["id"].tolist()
    moved = base.rename(tmp_path / "moved")
    (asked,) = qgit_lib.ask(
        "Ana Kovač opened it in 1998.", "1998", model=run.folder, base=moved, checks=False
    )
    assert asked.question.endswith("?") and 0 < asked.score <= 1


def test_flan_t5_reads_earlier_sentences_and_records_a_fixed_sample(make_base, tmp_path, on_sample):
    config = configure("flan-t5", "smoke", base=str(make_base()))
    pack, contexts = load_pack(split_pack("du", config)), {i.id: i.context for i in squad.items("du", "test")}
    assert (len(pack.train), len(pack.test)) == (config.pairs, config.recorded_items)
    assert any(prompt.earlier for prompt in pack.test.prompts)
    for id, prompt in zip(pack.test.ids, pack.test.prompts, strict=True):
        assert "".join(prompt.source.split()) in "".join(contexts[id].split())
        assert prompt.text(config).startswith(prompt.earlier)
    run = recording.record_run(config, pack, "cpu", tmp_path)
    assert run.predictions()["id"].tolist() == pack.test.ids and load_model(weights_of(run)).config == config
    for other in (configure("t5", "smoke"), configure("flan-t5")):
        with pytest.raises(QgitError, match="Make one with"):
            recording.record_run(other, pack, "cpu", tmp_path)


def test_decoding_resumes_at_the_part_where_it_stopped(t5_run, monkeypatch):
    model, data, parts = load_model(weights_of(t5_run)), random_pairs(10, seed=1), []
    wanted, predict = [beam[0].text for beam in model.predict(data)], model.predict

    def stopping(part, search):
        parts.append(len(part))
        if len(parts) == 2:
            raise KeyboardInterrupt
        return predict(part, search)

    monkeypatch.setattr(t5, "DECODED_AT_ONCE", 4)
    monkeypatch.setattr(model, "predict", stopping)
    with pytest.raises(KeyboardInterrupt):
        model.predict_resumably(data, None, "", "resumed")
    assert [beam[0].text for beam in model.predict_resumably(data, None, "", "resumed")] == wanted
    assert parts == [4, 4, 4, 2]
