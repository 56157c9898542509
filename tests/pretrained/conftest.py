"""A tiny random T5 that reads letters, so that these tests need no model hub."""

import string
from dataclasses import replace

import pytest
import torch

from qgit_lib.experiments.training.pack import Pack
from qgit_lib.experiments.training.recording import record_run
from qgit_lib.pretrained.t5_prompts import Prompt, Prompts
from qgit_lib.questions.config import Search, configure


@pytest.fixture(scope="session")
def make_base(tmp_path_factory):
    def make(seed=0, **changes):
        import transformers

        folder = tmp_path_factory.mktemp("base") / "tiny"
        pieces = ["<pad>", "</s>", "<unk>", "▁", *string.ascii_letters, *string.digits, *"?*:;.,()-"]
        transformers.T5Tokenizer([(piece, -1.0) for piece in pieces], extra_ids=0).save_pretrained(folder)
        sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4} | changes
        config = transformers.T5Config(vocab_size=len(pieces), decoder_start_token_id=0, **sizes)
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def t5_config(make_base):
    return replace(
        configure("t5", "smoke"),
        base=str(make_base()),
        rank=8,
        rate=0.02,
        search=Search(beam=3, no_repeat=3, max_words=16),
    )


@pytest.fixture(scope="session")
def text_pack():
    ids, questions = ["a", "b"], ["When was it?", "Who sang?"]
    prompts = [Prompt("Ada left in", "1901", ".", "Ada; left"), Prompt("", "Bo", "sang.", "Bo; sang")]
    train, dev = (Prompts(ids * times, prompts * times, questions * times) for times in (400, 1))
    origin = {"data": "tiny", "pipeline": 1, "unofficial_files": []}
    return Pack("du", origin, None, train, dev, replace(dev, questions=["", ""]))


@pytest.fixture(scope="session")
def t5_run(t5_config, text_pack, tmp_path_factory):
    return record_run(t5_config, text_pack, "cpu", tmp_path_factory.mktemp("runs"))
