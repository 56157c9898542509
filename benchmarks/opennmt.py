"""OpenNMT-py's LSTM with copy attention, under its own trainer and translator."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import torch
from onmt.constants import DefaultTokens, ModelTask
from onmt.inputters.inputter import dict_to_vocabs
from onmt.inputters.text_utils import _addcopykeys, numericalize, tensorify
from onmt.model_builder import build_model
from onmt.opts import train_opts
from onmt.trainer import build_trainer
from onmt.translate import GNMTGlobalScorer, Translator
from onmt.utils.optimizers import Optimizer
from onmt.utils.parse import ArgumentParser

SPECIAL = [DefaultTokens.UNK, DefaultTokens.PAD, DefaultTokens.BOS, DefaultTokens.EOS]
NEVER = 10**9  # steps


def options(job: dict[str, Any]) -> Any:
    config, parser = job["config"], ArgumentParser()
    train_opts(parser)
    chosen = parser.parse_args(
        f"""--data unused --src_vocab unused --encoder_type brnn --layers 1 --hidden_size {config["width"]}
        --word_vec_size {job["vector_width"]} --freeze_word_vecs_enc --freeze_word_vecs_dec
        --feat_merge concat --feat_vec_size {config["feature_width"]} --copy_attn --reuse_copy_attn
        --dropout {config["dropout"]} --optim adam --learning_rate {job["rate"]}
        --max_grad_norm {config["gradient_norm"]} --model_dtype fp32 --report_every {NEVER}""".split()
    )
    chosen.data = {}  # the batches come from the job
    ArgumentParser.update_model_opts(chosen)
    return chosen


def prepare(job: dict[str, Any]) -> Iterator[tuple[str, Any, list[Any]]]:
    torch.manual_seed(0)
    chosen = options(job)
    vocabularies = dict_to_vocabs(
        {
            "data_task": ModelTask.SEQ2SEQ,
            "src": SPECIAL + job["words"],
            "tgt": SPECIAL + job["words"][: job["generated"]],
            "src_feats": [SPECIAL + tags for tags in job["tags"]],
        }
    )
    model = build_model(chosen, chosen, vocabularies, None, -1)

    def tensors(pairs: list[dict[str, Any]]) -> dict[str, Any]:
        examples = []
        for row, pair in enumerate(sorted(pairs, key=lambda pair: -len(pair["sentence"]))):
            words, *tags = map(" ".join, zip(*pair["sentence"], strict=True))
            question = {"tgt": " ".join(pair["question"])} if "question" in pair else None
            example = {
                "src": {"src": words, "feats": tags},
                "tgt": question,
                "cid": "",
                "cid_line_number": row,
            }
            examples.append((numericalize(vocabularies, _addcopykeys(vocabularies, example)), row))
        return tensorify(vocabularies, examples, torch.device("cpu"))

    translator = Translator(
        model.eval(),
        vocabularies,
        beam_size=job["config"]["search"]["beam"],
        min_length=job["steps"],
        max_length=job["steps"],
        max_length_ratio=0,
        copy_attn=True,
        global_scorer=GNMTGlobalScorer(0, 0, "none", "none"),
    )

    def decode(batch: dict[str, Any]) -> list[int]:
        return [len(beam[0]) for beam in translator.translate_batch(batch, attn_debug=False)["predictions"]]

    yield "decoding", decode, list(map(tensors, job["decoding"]))

    trainer = build_trainer(chosen, -1, model.train(), vocabularies, Optimizer.from_opt(model, chosen))

    def train(batch: dict[str, Any]) -> float:
        return trainer.train([(batch, 0)], NEVER, valid_steps=NEVER).loss

    yield "training", train, list(map(tensors, job["training"]))


def describe(job: dict[str, Any]) -> dict[str, Any]:
    return {"version": version("OpenNMT-py")}
