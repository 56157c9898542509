"""AllenNLP's CopyNet."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import torch
from allennlp.common.lazy import Lazy
from allennlp.common.util import END_SYMBOL, START_SYMBOL
from allennlp.data import Batch, Token, Vocabulary
from allennlp.data.token_indexers import SingleIdTokenIndexer
from allennlp.data.tokenizers import WhitespaceTokenizer
from allennlp.modules.attention import BilinearAttention
from allennlp.modules.seq2seq_encoders import LstmSeq2SeqEncoder
from allennlp.modules.text_field_embedders import BasicTextFieldEmbedder
from allennlp.modules.token_embedders import Embedding
from allennlp.nn.beam_search import BeamSearch
from allennlp_models.generation import CopyNetDatasetReader, CopyNetSeq2Seq

TAGS = ("tag_", "ent_type_", "pos_", "dep_")  # the attributes of a Token that carry our four features


def prepare(job: dict[str, Any]) -> Iterator[tuple[str, Any, list[Any]]]:
    torch.manual_seed(0)
    config, width = job["config"], job["config"]["width"]
    vocabulary = Vocabulary()
    vocabulary.add_tokens_to_namespace(job["words"], "tokens")
    targets = [START_SYMBOL, END_SYMBOL, *job["words"][: job["generated"] - 1]]  # it adds a word for copying
    vocabulary.add_tokens_to_namespace(targets, "target_tokens")
    indexers = {"tokens": SingleIdTokenIndexer()}
    tables = {"tokens": Embedding(job["vector_width"], vocabulary.get_vocab_size(), trainable=False)}
    for attribute, tags in zip(TAGS, job["tags"], strict=True):
        name = attribute.strip("_")  # an indexer's name may not end in one
        vocabulary.add_tokens_to_namespace(tags, name)
        indexers[name] = SingleIdTokenIndexer(name, feature_name=attribute)
        tables[name] = Embedding(config["feature_width"], vocabulary.get_vocab_size(name))
    embedder = BasicTextFieldEmbedder(tables)
    model = CopyNetSeq2Seq(
        vocabulary,
        embedder,
        LstmSeq2SeqEncoder(embedder.get_output_dim(), width // 2, bidirectional=True),
        BilinearAttention(width, width),
        beam_search=Lazy(
            BeamSearch, beam_size=config["search"]["beam"], max_steps=job["steps"], min_steps=job["steps"]
        ),
        target_embedding_dim=job["vector_width"],
    )
    model.get_parameter("_target_embedder.weight").requires_grad_(False)
    reader = CopyNetDatasetReader("target_tokens", WhitespaceTokenizer(), source_token_indexers=indexers)

    def tensors(pairs: list[dict[str, Any]]) -> dict[str, Any]:
        instances = []
        for pair in pairs:
            question = " ".join(pair["question"]) if "question" in pair else None
            instance = reader.text_to_instance(" ".join(token[0] for token in pair["sentence"]), question)
            instance["source_tokens"].tokens = [
                Token(word, **dict(zip(TAGS, tags, strict=True))) for word, *tags in pair["sentence"]
            ]
            reader.apply_token_indexers(instance)
            instances.append(instance)
        batch = Batch(instances)
        batch.index_instances(vocabulary)
        return batch.as_tensor_dict()

    @torch.inference_mode()
    def decode(batch: dict[str, Any]) -> list[int]:
        return [len(beam[0]) for beam in model.make_output_human_readable(model(**batch))["predicted_tokens"]]

    model.eval()
    yield "decoding", decode, list(map(tensors, job["decoding"]))

    learnt = [parameter for parameter in model.train().parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(learnt, job["rate"], weight_decay=config["weight_decay"])

    def train(batch: dict[str, Any]) -> float:
        loss = model(**batch)["loss"]
        loss.backward()
        torch.nn.utils.clip_grad_norm_(learnt, config["gradient_norm"])
        optimiser.step()
        optimiser.zero_grad(set_to_none=True)
        return loss.item()

    yield "training", train, list(map(tensors, job["training"]))


def describe(job: dict[str, Any]) -> dict[str, Any]:
    return {"version": version("allennlp")}
